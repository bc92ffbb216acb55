// A paint says how each node looks, and has a legend that says what that means. A look has:
//   tone     its colour; see theme.css
//   share    how much of the tile is filled
//   mark     a character, so that no meaning rests on colour alone
//   figure   a few characters for tiles that have room
//   caption  the same in words
//   rank     its place when nodes are sorted by value

import {amount, amountWithUnit, count, number, percent, resourceTitle, shareUsed} from '../format.js';
import {verdictWords} from '../searches.js';

const levels = [
  {below: 0.5, tone: 'low', share: 0.25, text: 'under 50%'},
  {below: 0.75, tone: 'medium', share: 0.6, text: '50–75%'},
  {below: 0.9, tone: 'high', share: 0.8, text: '75–90%'},
  {below: Infinity, tone: 'full', share: 1, text: '90% or more'},
];

export const toneOf = (share) => levels.find((level) => share < level.below).tone;

export function byFullness(map) {
  const {resource} = map;
  const nodes = map.groups.flatMap((group) => group.nodes);
  const hasNone = (node) => Number(node.total) === 0;
  return {
    title: `${resourceTitle(resource)} in use`,
    legend: [
      ...levels,
      nodes.some(hasNone) && {tone: 'none', text: 'has none'},
      nodes.some((node) => node.tainted) && {tone: 'low', tainted: true, text: 'tainted'},
      nodes.some((node) => node.cordoned) && {tone: 'low', cordoned: true, text: 'cordoned'},
    ],
    lookOf(node) {
      const {tainted, cordoned} = node;
      const states = `${tainted ? ', tainted' : ''}${cordoned ? ', cordoned' : ''}`;
      if (hasNone(node)) {
        return {tone: 'none', figure: '–', caption: `has none${states}`, rank: -1, tainted, cordoned};
      }
      const share = shareUsed(node);
      const caption = `${amount(resource, node.used)} of ${amountWithUnit(resource, node.total)}${states}`;
      return {tone: toneOf(share), share, figure: percent(share), caption, rank: share, tainted, cordoned};
    },
  };
}

const ruleTones = 6;

// initialFor picks a letter of the rule's name that no other rule has taken.
function initialFor(rule, taken) {
  const name = rule.replace(/^(Node|InterPod|Pod)/, '');
  const letters = [...name.replace(/[^A-Z]/g, ''), ...name.toUpperCase()];
  return letters.find((letter) => !taken.includes(letter)) ?? '?';
}

// byPod takes the answers of Filter and Score.
export function byPod({pod, rejections, scores}) {
  const looks = new Map();
  const rules = new Map();
  for (const {rule, reasons, nodes} of rejections) {
    if (!rules.has(rule)) {
      const mark = initialFor(rule, [...rules.values()].map((other) => other.mark));
      rules.set(rule, {tone: `rule${rules.size % ruleTones}`, mark, rank: -1 - rules.size, nodes: 0});
    }
    const entry = rules.get(rule);
    entry.nodes += nodes.length;
    const look = {tone: entry.tone, mark: entry.mark, rank: entry.rank, caption: `${rule}: ${reasons.join(', ')}`};
    nodes.forEach((node) => looks.set(node, look));
  }

  const best = Number(scores[0]?.total);
  const worst = Number(scores.at(-1)?.total);
  for (const [i, {node, total}] of scores.entries()) {
    const share = best === worst ? 1 : 0.25 + 0.75 * (total - worst) / (best - worst);
    const mark = i === 0 ? '★' : '';
    looks.set(node, {tone: 'fits', share, mark, figure: total, caption: `fits, with score ${total}`, rank: share});
  }
  const range = best === worst ? `score ${best}` : `filled by score, ${worst} to ${best}`;
  return {
    title: `For ${pod}`,
    legend: [
      scores.length > 0 && {tone: 'fits', share: 1, mark: '★', text: 'best'},
      scores.length > 0 && {tone: 'fits', share: 0.6, text: `fits ${count(scores.length, 'node')}, ${range}`},
      ...[...rules].map(([rule, entry]) => ({...entry, text: `${rule} refuses ${number(entry.nodes)}`})),
    ],
    // The map and the verdicts are of two moments, so a node may be in only one.
    lookOf: (node) => looks.get(node.name) ?? {tone: 'none', caption: 'not tried yet', rank: -Infinity},
  };
}

// bySimulation marks what a simulation does to each node, over how full it ends up.
export function bySimulation(simulation) {
  const fullness = byFullness(simulation.map);
  const gains = simulation.workloads.flatMap((workload) => workload.placements).map((placed) => placed.node);
  // A node shows the first mark that applies to it.
  const changes = [
    {mark: '!', text: 'cannot be drained', nodes: new Set(simulation.blockedEvictions.map((blocked) => blocked.node))},
    {mark: '×', text: 'removed', nodes: new Set(simulation.removedNodes)},
    {mark: '↑', text: 'drained', nodes: new Set(simulation.drainedNodes)},
    {mark: '+', text: 'added', nodes: new Set(simulation.addedNodes)},
    {mark: '•', text: 'gets pods', nodes: new Set(gains)},
  ].filter((change) => change.nodes.size > 0);
  return {
    title: `${fullness.title} afterwards`,
    legend: [...fullness.legend, ...changes.map(({mark, text}) => ({tone: 'low', changed: true, mark, text}))],
    lookOf(node) {
      const change = changes.find(({nodes}) => nodes.has(node.name));
      if (node.removed) {
        return {tone: 'none', changed: true, mark: change.mark, caption: change.text, rank: -1};
      }
      const look = fullness.lookOf(node);
      if (!change) {
        return {...look, unchanged: changes.length > 0};
      }
      return {...look, changed: true, mark: change.mark, caption: `${look.caption}, ${change.text}`};
    },
  };
}

const trialLooks = {
  VERDICT_DOES_NOT_FIT: {tone: 'full', share: 1, mark: '×', rank: 2},
  VERDICT_NOT_JUDGED: {tone: 'high', share: 1, mark: '?', rank: 1},
  VERDICT_FITS: {tone: 'fits', share: 1, rank: 0},
};

// byTrial shows whether each node can go, with the others that share its value of a label.
export function byTrial({eachValue}) {
  const looks = new Map();
  for (const {verdict, nodes} of eachValue.values) {
    nodes.forEach((node) => looks.set(node, {...trialLooks[verdict], caption: verdictWords[verdict]}));
  }
  return {
    title: eachValue.removed ? 'To lose' : 'To drain',
    legend: Object.entries(trialLooks).map(([verdict, look]) => ({...look, text: verdictWords[verdict]})),
    lookOf: (node) => looks.get(node.name) ?? {tone: 'none', caption: 'not tried', rank: -1},
  };
}
