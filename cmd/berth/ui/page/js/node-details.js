// Lays out a DescribeNodeResponse.

import {link} from './address.js';
import {el} from './dom.js';
import {findingList, scoreTable} from './explanation.js';
import {amount, amountWithUnit, bytes, cores, count, resourceTitle, shareUsed, workloadName} from './format.js';
import {toneOf} from './map/paints.js';
import {bar, fold, section, table, tags} from './parts.js';

function usageRow(room) {
  const share = shareUsed(room);
  return el('div.usage',
    el('span', resourceTitle(room.resource)),
    el('span.faint', `${amount(room.resource, room.used)} of ${amountWithUnit(room.resource, room.total)}`),
    bar(share, toneOf(share)));
}

function podCells({pod, controller, priority, terminating, requests}) {
  const others = Object.entries(requests).filter(([name]) => name.includes('/'));
  const notes = [
    pod.namespace,
    controller && workloadName(controller),
    priority !== 0 && `priority ${priority}`,
    terminating && 'terminating',
    ...others.map(([name, value]) => `${value} ${name}`),
  ];
  return [
    [pod.name, el('div.faint', notes.filter(Boolean).join(' · '))],
    requests.cpu ? cores(Number(requests.cpu)) : '–',
    requests.memory ? bytes(requests.memory) : '–',
  ];
}

// verdictOn shows an Explanation that considered only this node.
function verdictOn(x) {
  if (x.feasible > 0) {
    return section(`Fits ${x.pod}`, scoreTable(x.best, x.pod));
  }
  return x.misses.length > 0 && section(`Refuses ${x.pod}`, findingList(x.misses[0].findings));
}

export function nodeDetails(node, explanation) {
  const whatIf = (text, params) => el('a.button', {href: link('what-if', params)}, text);
  const labels = Object.entries(node.labels).map(([key, value]) => el('li', `${key}=${value}`));
  const states = [node.cordoned && 'cordoned', ...node.taints].filter(Boolean);
  return [
    states.length > 0 && el('p', tags(states)),
    explanation && verdictOn(explanation),
    el('section', node.rooms.map(usageRow)),
    el('div.actions',
      el('span.faint', 'What if'),
      whatIf('Drain it', {drain: node.name}),
      whatIf('Lose it', {remove: node.name}),
      whatIf('Add one like it', {addNodes: '1', like: node.name})),
    el('section', fold('labels', count(labels.length, 'label'), el('ul.labels', labels))),
    section(count(node.pods.length, 'pod'),
      node.pods.length > 0 && table(['Pod', '#CPU', '#Memory'], node.pods, podCells)),
  ];
}
