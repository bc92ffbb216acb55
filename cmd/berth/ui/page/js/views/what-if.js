// What if: a question, its verdict, and the map as it would be.

import {current, go, here, link} from '../address.js';
import {CallError, post, rpc} from '../api.js';
import {el, fill} from '../dom.js';
import {Feed} from '../feed.js';
import {count, number} from '../format.js';
import {Board, mapRequest} from '../map/board.js';
import {bySimulation, byTrial} from '../map/paints.js';
import {emptyState, panelHeading, placeholder, warningList} from '../parts.js';
import {searchDetails, searchOn} from '../searches.js';
import {changesOn, outcome, verdict} from '../simulation.js';

// Longer manifests stay in this tab, and the address has only a key to them.
const maxManifestsInAddress = 200_000;
const heldManifests = new Map();

const view = document.getElementById('what-if');
const form = view.querySelector('form');
const notes = form.querySelector('.form-notes');
const top = view.querySelector('.verdict');
const bottom = view.querySelector('.outcome');
const panel = view.querySelector('.panel');
const board = new Board(view.querySelector('.board'));
const fields = [...form.elements].filter((field) => field.name);

// formShows is the question that the form was last filled from or submitted as. Until the address has
// another, what was typed stays, comments and all.
let formShows;

function questionIn(params) {
  const values = {...params, manifests: params.manifests ?? heldManifests.get(params.held)};
  return Object.fromEntries(fields.map(({name}) => [name, values[name] ?? '']));
}

async function simulate({question, held, map}, signal) {
  if (held && !heldManifests.has(held)) {
    throw new CallError('NotFound', 'the manifests were too long for the address; paste them again');
  }
  const {request, warnings = []} = await post('question', question, signal);
  const {result} = await rpc('Simulate', {...request, map}, signal, ({progress}) => progress && drawProgress(progress));
  // Trials of each value have no one outcome, so their verdicts go on the cluster as it is.
  result.map ??= result.eachValue && await rpc('MapNodes', map, signal);
  if (!result.map) {
    throw new CallError('Unimplemented', 'the service sent no map, so it is older than this command: upgrade it');
  }
  if (result.removedNodes.length > 0) {
    result.map.groups.push({value: 'Removed', nodes: result.removedNodes.map((name) => ({name, removed: true}))});
  }
  return {result, warnings, at: new Date().toLocaleTimeString('en-GB')};
}

const simulation = new Feed({load: simulate, draw, once: true});
// A simulation is not repeated, so something else must notice a lost connection.
const heartbeat = new Feed({load: (request, signal) => post('source', request, signal), draw() {}});

function progressText({placed, total, trials, totalTrials}) {
  if (trials > 0) {
    return totalTrials > 0 ? `Made ${number(trials)} of ${count(totalTrials, 'trial')}…` : `Made ${count(trials, 'trial')}…`;
  }
  return `Placed ${number(placed)} of ${count(total, 'pod')}…`;
}

function drawProgress(progress) {
  const text = progress ? progressText(progress) : 'Simulating…';
  const stop = el('a.button', {href: link('what-if')}, 'Stop');
  fill(top, el('div.notice.actions', el('span', {role: 'status'}, text), stop));
}

function isAsked(params) {
  return Boolean(params.held) || Object.values(questionIn(params)).some(Boolean);
}

function drawResult({result, warnings, at}, params) {
  const {node} = params;
  const paint = result.eachValue ? byTrial : bySimulation;
  fill(top, verdict(result, warnings));
  board.draw(result.map, result, () => paint(result));
  fill(bottom, searchDetails(result, params), outcome(result), el('p.faint', `Simulated at ${at}.`));
  fill(panel, node && [panelHeading('Node', node, here({node: ''})), searchOn(result, node, params), changesOn(result, node)]);
}

function draw() {
  const {params} = current();
  const {data, error} = simulation.state;
  const hadFocus = panel.contains(document.activeElement);
  panel.hidden = !data || !params.node;
  bottom.hidden = !data;
  if (data) {
    drawResult(data, params);
  } else if (error) {
    fill(top, placeholder({error}));
    board.clear();
  } else if (isAsked(params)) {
    drawProgress();
    board.dim();
  } else {
    fill(top, emptyState('Ask a question',
      'Paste a release, drain or remove nodes, or add some. The answer appears here, on the map.'));
    board.clear();
  }
  if (hadFocus && panel.hidden) {
    board.focus();
  }
}

// submit puts into the address only the manifests that count, so that sharing it gives away no Secret.
async function submit() {
  const typed = Object.fromEntries(new FormData(form));
  const {manifests, warnings} = await post('question', typed);
  fill(notes, warningList(warnings));
  const {group, resource, order} = current().params;
  const params = {...typed, manifests, group, resource, order};
  if (manifests.length > maxManifestsInAddress) {
    params.held = crypto.randomUUID();
    heldManifests.set(params.held, manifests);
    delete params.manifests;
    notes.append(warningList(['the manifests are too long for the address, so it works only in this tab']));
  }
  formShows = JSON.stringify(questionIn(params));
  simulation.stop(); // so that the same question is asked afresh
  go(link('what-if', params));
  show(current().params);
}

form.addEventListener('submit', (event) => {
  event.preventDefault();
  submit().catch((error) => fill(notes, placeholder({error})));
});
form.addEventListener('reset', () => {
  formShows = undefined;
  fill(notes);
  go(link('what-if'));
});
form.addEventListener('keydown', (event) => {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    form.requestSubmit();
  }
});

export function setDefaultNamespace(namespace) {
  form.elements.namespace.placeholder = namespace;
}

export function show(params) {
  const question = questionIn(params);
  if (isAsked(params) && JSON.stringify(question) !== formShows) {
    formShows = JSON.stringify(question);
    fill(notes);
    for (const field of fields) {
      field.value = question[field.name];
    }
  }
  simulation.follow(isAsked(params) ? {question, held: params.held, map: mapRequest(params)} : undefined);
  heartbeat.follow({});
  draw();
}

export function hide() {
  simulation.stop();
  heartbeat.stop();
}

export const closed = (params) => ({...params, node: ''});
