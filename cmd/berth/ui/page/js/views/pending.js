// Pending: the causes, and the explanation of one pod.

import {current, go, here, link} from '../address.js';
import {rpc} from '../api.js';
import {el, fill} from '../dom.js';
import {explanation, suggestion} from '../explanation.js';
import {Feed} from '../feed.js';
import {age, count, number, podRef, workloadName} from '../format.js';
import {emptyState, fold, panelHeading, placeholder, tags, warningList} from '../parts.js';

const maxCauses = 100;
const unfoldedWorkloads = 4;

const view = document.getElementById('pending');
const filter = view.querySelector('form');
const list = view.querySelector('.causes');
const panel = view.querySelector('.panel');

const causes = new Feed({load: (request, signal) => rpc('ListPending', request, signal), draw});
const explained = new Feed({load: (pod, signal) => rpc('Explain', {pod: podRef(pod)}, signal), draw});

export const podOf = ({workload, pod}) => pod && `${workload.namespace}/${pod}`;

// chosenPod is the one in the address or, failing that, the first cause's.
function chosenPod() {
  const workloads = causes.state.data?.causes.flatMap((cause) => cause.workloads) ?? [];
  return current().params.pod ?? workloads.map(podOf).find(Boolean);
}

function workloadRow(share) {
  const pod = podOf(share);
  const cells = [
    el('span.name', workloadName(share.workload)),
    el('span.faint', share.workload.namespace),
    el('span.number', count(share.pods, 'pod'), share.uncreated > 0 && `, ${number(share.uncreated)} not created`),
    el('span.number.faint', age(share.since)),
  ];
  const attributes = {href: here({pod}), 'aria-current': String(pod === chosenPod())};
  return pod ? el('a.workload', attributes, cells) : el('div.workload', cells);
}

function causeCard(cause) {
  const rows = cause.workloads.map(workloadRow);
  const folded = rows.splice(unfoldedWorkloads);
  const unlisted = cause.totalWorkloads - cause.workloads.length;
  const traits = [cause.rule, cause.cause, cause.subject];
  return el('article.cause',
    el('div.tally',
      el('b', number(cause.pods)),
      el('span', cause.pods === 1 ? 'pod' : 'pods'),
      cause.since && el('span', 'for ', age(cause.since))),
    el('div',
      el('h2', cause.text),
      el('p', tags(traits)),
      cause.fix && suggestion([cause.fix]),
      rows,
      folded.length > 0 && fold(traits.join(), count(folded.length + unlisted, 'more workload'),
        folded,
        unlisted > 0 && el('p.faint', `${number(unlisted)} of them are not listed. Filter to see them.`))));
}

function causeList(data) {
  if (data.causes.length === 0) {
    const {namespace, selector} = current().params;
    const title = namespace || selector ? 'No pending pod matches' : 'No pod is pending';
    return [warningList(data.warnings), emptyState(title, 'This list keeps itself up to date.')];
  }
  const shown = data.totalCauses > data.causes.length ? ` The first ${data.causes.length} are shown.` : '';
  return [
    warningList(data.warnings),
    el('p.summary', `${count(data.totalPods, 'pod')}, for ${count(data.totalCauses, 'cause')}.${shown}`),
    data.causes.map(causeCard),
  ];
}

function draw() {
  const pod = chosenPod();
  explained.follow(pod);
  fill(list, causes.state.data ? causeList(causes.state.data) : placeholder(causes.state));
  panel.hidden = !pod;
  if (pod) {
    const {data} = explained.state;
    fill(panel,
      panelHeading('Pod', pod),
      el('div.actions', el('a.button', {href: link('nodes', {pod})}, 'Show on the map')),
      data ? explanation(data.explanation) : placeholder(explained.state));
  }
}

filter.addEventListener('submit', (event) => {
  event.preventDefault();
  go(link('pending', Object.fromEntries(new FormData(filter))));
});

export function show({namespace = '', selector = ''}) {
  filter.elements.namespace.value = namespace;
  filter.elements.selector.value = selector;
  causes.follow({namespace: namespace.trim(), labelSelector: selector.trim(), limit: maxCauses});
  draw();
}

export function hide() {
  causes.stop();
  explained.stop();
}

export const closed = (params) => ({...params, pod: ''});
