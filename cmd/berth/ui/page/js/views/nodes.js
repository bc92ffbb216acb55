// Nodes: the map, coloured by a resource or for a pod, and the details of one node.

import {current, go, here} from '../address.js';
import {rpc} from '../api.js';
import {el, fill} from '../dom.js';
import {explanation} from '../explanation.js';
import {Feed} from '../feed.js';
import {podRef} from '../format.js';
import {Board, mapRequest} from '../map/board.js';
import {byFullness, byPod} from '../map/paints.js';
import {nodeDetails} from '../node-details.js';
import {panelHeading, placeholder, warningList} from '../parts.js';
import {podOf} from './pending.js';

const view = document.getElementById('nodes');
const panel = view.querySelector('.panel');
const podChoice = view.querySelector('.pod-choice');
const board = new Board(view.querySelector('.board'), podChoice);

async function loadVerdicts(key, signal) {
  const pod = podRef(key);
  const {explanation, warnings} = await rpc('Explain', {pod}, signal);
  if (explanation.node) {
    return {explanation, warnings}; // it has a node, so no other is tried
  }
  const request = {pod, profile: explanation.profile};
  const [{rejections}, {scores}] = await Promise.all([rpc('Filter', request, signal), rpc('Score', request, signal)]);
  return {explanation, warnings, overlay: {pod: explanation.pod, rejections, scores}};
}

async function loadNode({node, pod}, signal) {
  const description = await rpc('DescribeNode', {name: node}, signal);
  // The pod's own part of the panel reports an error about it.
  const explained = pod && await rpc('Explain', {pod: podRef(pod), nodes: [node]}, signal).catch(() => undefined);
  return {description, explanation: explained?.explanation};
}

const map = new Feed({load: (request, signal) => rpc('MapNodes', request, signal), draw: drawBoard});
const verdicts = new Feed({load: loadVerdicts, draw});
const details = new Feed({load: loadNode, draw: drawPanel});

function drawBoard() {
  const {data} = map.state;
  const overlay = verdicts.state.data?.overlay;
  if (data) {
    board.draw(data, overlay, () => (overlay ? byPod(overlay) : byFullness(data)));
  } else {
    board.wait(map.state);
  }
}

function drawPanel() {
  const {node, pod} = current().params;
  const hadFocus = panel.contains(document.activeElement);
  const described = details.state.data;
  const judged = verdicts.state.data;
  fill(panel.querySelector('.node-details'), node && [
    panelHeading('Node', node, here({node: ''})),
    described ? nodeDetails(described.description, described.explanation) : placeholder(details.state),
  ]);
  fill(panel.querySelector('.pod-details'), pod && [
    panelHeading('Pod', pod, here({pod: ''})),
    judged ? [warningList(judged.warnings), explanation(judged.explanation)] : placeholder(verdicts.state),
  ]);
  panel.hidden = !node && !pod;
  if (hadFocus && (panel.hidden || !panel.contains(document.activeElement))) {
    board.focus();
  }
}

function draw() {
  drawBoard();
  drawPanel();
}

podChoice.addEventListener('submit', (event) => {
  event.preventDefault();
  go(here({pod: podChoice.elements.pod.value.trim()}));
});

podChoice.elements.pod.addEventListener('focus', async () => {
  // Without suggestions, a name can still be typed.
  const {causes} = await rpc('ListPending', {}).catch(() => ({causes: []}));
  const pods = causes.flatMap((cause) => cause.workloads.map(podOf)).filter(Boolean);
  fill(podChoice.querySelector('datalist'), pods.map((value) => el('option', {value})));
});

export function show(params) {
  const {node, pod} = params;
  podChoice.elements.pod.value = pod ?? '';
  map.follow(mapRequest(params));
  verdicts.follow(pod || undefined);
  details.follow(node ? {node, pod} : undefined);
  draw();
}

export function hide() {
  map.stop();
  verdicts.stop();
  details.stop();
}

export const closed = (params) => (params.node ? {...params, node: ''} : {...params, pod: ''});
