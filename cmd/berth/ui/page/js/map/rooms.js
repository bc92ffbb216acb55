// Free room, beside the largest pod that could use it. A wide gap between the two is fragmentation.

import {here} from '../address.js';
import {el} from '../dom.js';
import {amountWithUnit, bytes, cores, percent, resourceTitle, shareUsed} from '../format.js';
import {bar} from '../parts.js';
import {toneOf} from './paints.js';

function whereItFits({node, cpu, memory}) {
  return `On ${node}, which has ${cores(Number(cpu))} CPU and ${bytes(memory)} of memory left`;
}

// largest returns a label and its value, or nothing for pod slots, of which any pod takes one.
function largest(room) {
  const {resource} = room;
  if (resource.type === 'TYPE_PODS') {
    return undefined;
  }
  const pod = room.largest ?? room.largestTolerating;
  const [prefix] = resource.name.match(/^\w+:/) ?? [];
  const label = {'class:': 'largest volume', 'driver:': 'most on a node'}[prefix] ?? 'largest pod';
  if (!pod) {
    return [label, el('b', 'none')];
  }
  const tolerating = room.largest && room.largestTolerating;
  const more = tolerating ? `. With tolerations, ${amountWithUnit(resource, tolerating.amount)} on ${tolerating.node}` : '';
  const value = el('b', {title: whereItFits(pod) + more}, amountWithUnit(resource, pod.amount));
  return [room.largest ? label : 'largest (tainted)', value];
}

export function roomSummary(room) {
  if (Number(room.total) === 0) {
    return el('p.faint', `No ${resourceTitle(room.resource)}`);
  }
  const [label, value] = largest(room) ?? [];
  return el('p.faint',
    el('b', percent(shareUsed(room))), ' used · ', el('b', amountWithUnit(room.resource, room.free)), ' free',
    label && [` · ${label} `, value]);
}

// roomCard also chooses the resource that the map shows.
export function roomCard(room, isChosen) {
  const share = shareUsed(room);
  const title = resourceTitle(room.resource);
  const [label, value] = largest(room) ?? [];
  const attributes = {
    href: here({resource: room.resource.name, pod: ''}), 'data-key': room.resource.name, 'aria-current': String(isChosen),
  };
  return el('a.room', attributes,
    el('span.title', el('span.name', {title}, title), el('b', percent(share))),
    bar(share, toneOf(share)),
    el('span.figure', el('span', 'free'), el('b', amountWithUnit(room.resource, room.free))),
    label && el('span.figure', el('span', label), value));
}
