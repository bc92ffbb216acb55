// Lays out a Simulation, in the order of berth simulate.

import {link} from './address.js';
import {el} from './dom.js';
import {explanation} from './explanation.js';
import {count, keyOf, number, workloadName} from './format.js';
import {fold, listing, section, table, warningList} from './parts.js';
import {searchAnswer} from './searches.js';

const verdicts = {
  VERDICT_FITS: ['good', '✓ Fits'],
  VERDICT_DOES_NOT_FIT: ['bad', '✕ Does not fit'],
  VERDICT_NOT_JUDGED: ['warn', '? Could not all be judged'],
};

const isStuck = ({rollout}) => rollout && !rollout.complete;

export function verdict(s, warnings) {
  const [tone, title] = verdicts[s.verdict];
  const total = s.placed + s.unplaced;
  const sentence = (verb, items, noun) => items.length > 0 && `${verb} ${count(items.length, noun)}.`;
  const facts = [
    s.blockedEvictions.length > 0 && `The drain would hang on ${count(s.blockedEvictions.length, 'pod')}.`,
    s.workloads.some(isStuck) && 'A rollout would get stuck.',
    total > 0 ? `Placed ${number(s.placed)} of ${count(total, 'pod')}.` : 'No pod is placed.',
    sentence('Preempted', s.victims, 'pod'),
    sentence('Added', s.addedNodes, 'node'),
    sentence('Removed', s.removedNodes, 'node'),
    sentence('Drained', s.drainedNodes, 'node'),
  ];
  const cause = s.blockedEvictions[0]?.reason ?? refusalsOf(s)[0]?.reason;
  return [
    el('div.notice', {'data-tone': tone},
      el('h2', title),
      el('p', el('b', searchAnswer(s))),
      !s.eachValue && el('p', facts.filter(Boolean).join(' ')),
      cause && el('p', el('b', 'First obstacle: '), cause),
      s.unjudged.slice(0, 3).map(({reason}) => el('p', el('b', 'Not judged: '), reason))),
    warningList([...warnings, ...s.warnings]),
  ];
}

function refusalsOf(s) {
  return s.workloads.flatMap(({object, refusals}) => refusals.map((r) => ({...r, pod: `${object.namespace}/${r.pod}`})));
}

function rolloutText({rollout, desired}) {
  const end = rollout.complete ? `completes with ${rollout.updated} of ${desired} updated` : 'sticks';
  return `${rollout.strategy} ${end}; at worst ${rollout.lowestAvailable} available. ${rollout.stuck}`;
}

function workloadTable(workloads) {
  const lacking = (w) => Math.max(w.unplaced, w.desired - w.after);
  const cellsOf = (w) => [
    [workloadName(w.object), w.rollout && el('div.faint', rolloutText(w))],
    w.object.namespace,
    w.action === 'ACTION_UNSPECIFIED' ? '–' : w.action.replace('ACTION_', '').toLowerCase(),
    number(w.before),
    number(w.placed),
    el(lacking(w) > 0 ? 'b.lacking' : 'span', `${number(w.after)} of ${number(w.desired)}`),
  ];
  const troubledFirst = workloads.toSorted((a, b) => lacking(b) - lacking(a));
  return table(['Workload', 'Namespace', 'Change', '#Before', '#Placed', '#After'], troubledFirst, cellsOf);
}

function refusalCells({pod, reason, pinned, explanation: x}) {
  return [
    [pod, pinned && el('div.faint', 'pinned by its volumes')],
    x ? fold(pod, reason, explanation(x, {simulated: true})) : reason,
  ];
}

export function outcome(s) {
  return [
    listing('Cannot be evicted', ['Pod', 'Node', 'Why'], s.blockedEvictions, (b) => [keyOf(b.pod), b.node, b.reason]),
    listing('Left without a node', ['Pod', 'Why'], refusalsOf(s), refusalCells),
    listing('Preempted', ['Pod', 'Node', 'By'], s.victims, (v) => [keyOf(v.pod), v.node, keyOf(v.preemptor)]),
    listing('Not judged', ['Why'], s.unjudged, ({reason}) => [reason]),
    s.workloads.length > 0 && section('Workloads', workloadTable(s.workloads)),
  ];
}

// changesOn shows what the simulation does to one node.
export function changesOn(s, node) {
  const moves = s.workloads.flatMap(({object, placements}) => placements.map((p) => ({...p, namespace: object.namespace})));
  const podOf = (move) => [move.pod, el('div.faint', move.namespace)];
  const onNode = (item) => item.node === node;
  const listings = [
    listing('Cannot be evicted', ['Pod', 'Why'], s.blockedEvictions.filter(onNode), (b) => [keyOf(b.pod), b.reason]),
    listing('Arrive', ['Pod', 'From'], moves.filter(onNode), (move) => [podOf(move), move.from || 'new']),
    listing('Leave', ['Pod', 'To'], moves.filter((move) => move.from === node), (move) => [podOf(move), move.node]),
    listing('Leave, and find no node', ['Pod'], refusalsOf(s).filter((r) => r.from === node), (r) => [r.pod]),
    listing('Preempted', ['Pod', 'By'], s.victims.filter(onNode), (v) => [keyOf(v.pod), keyOf(v.preemptor)]),
  ];
  return [
    listings,
    !listings.some(Boolean) && !s.eachValue && el('p.faint', 'No pod arrives here or moves from here.'),
    !s.addedNodes.includes(node) && el('div.actions', el('a.button', {href: link('nodes', {node})}, 'See it as it is now')),
  ];
}
