// Lays out an Explanation, in the order of berth explain.

import {el} from './dom.js';
import {count, keyOf, number} from './format.js';
import {bar, nodeLink, section, table} from './parts.js';

function verdictOf(x) {
  const fits = `Fits ${number(x.feasible)} of ${count(x.nodes, 'node')}`;
  if (x.node) {
    return ['good', ['Has a node: ', nodeLink(x.node)]];
  }
  if (x.preemption) {
    return ['warn', `${fits} without preemption`];
  }
  if (x.feasible === 0) {
    return ['bad', fits];
  }
  return x.waits.length > 0 ? ['warn', `${fits}, but waits`] : ['good', fits];
}

export function suggestion(changes) {
  const alternatives = changes.map((change, i) => [i > 0 && el('i', ', or '), change.text]);
  return changes.length > 0 && el('p.fix', el('b', 'Fix '), alternatives);
}

export function findingList(findings) {
  return el('ul.findings', findings.map((finding) => el('li',
    el('p', finding.text, ' ', el('span.tag', finding.rule)),
    finding.detail && el('p.faint', finding.detail),
    suggestion(finding.changes))));
}

const breakable = (name) => name.split(/(?=[A-Z])/).map((word) => [word, el('wbr')]);

// scoreTable has a column for each node and a bar for each rule, all to one scale.
export function scoreTable(scores, pod) {
  const shareOf = (score, rule) => Number(score.rules[rule] ?? 0);
  const highest = (rule) => Math.max(...scores.map((score) => shareOf(score, rule)));
  const rules = [...new Set(scores.flatMap((score) => Object.keys(score.rules)))]
    .filter((rule) => highest(rule) > 0)
    .sort((a, b) => highest(b) - highest(a));
  const cell = (share) => el('td', number(share), bar(Math.max(share, 0) / highest(rules[0]), 'fits'));
  return el('table.scores',
    el('thead', el('tr', el('td'), scores.map((score) => el('th', {scope: 'col'}, nodeLink(score.node, pod))))),
    el('tbody',
      el('tr', el('th', {scope: 'row'}, 'Total score'), scores.map((score) => el('td', el('b', score.total)))),
      rules.map((rule) => el('tr', el('th', {scope: 'row'}, breakable(rule)), scores.map((score) => cell(shareOf(score, rule)))))));
}

function victimTable({victims}) {
  const cellsOf = (victim) => [keyOf(victim), number(victim.priority), victim.violatesBudget ? 'yes' : 'no'];
  return victims.length > 0 && section('Will preempt', table(['Pod', '#Priority', 'Breaks a budget'], victims, cellsOf));
}

// missList shows once what holds for every node.
function missList(misses, nameOf) {
  const ofPod = misses[0].findings.filter((finding) => finding.wholePod);
  const own = (miss) => miss.findings.filter((finding) => !finding.wholePod);
  return section('Nearest misses',
    ofPod.length > 0 && el('div.miss', el('b', 'Every node'), findingList(ofPod)),
    misses.filter((miss) => own(miss).length > 0).map((miss) => el('div.miss', nameOf(miss.node), findingList(own(miss)))));
}

function obstacleTable(obstacles) {
  const cellsOf = ({rule, reasons, count: nodes, alone}) => [
    [rule, el('div.faint', reasons.join(', '))], number(nodes), number(alone),
  ];
  return section('Every rule that refuses a node', table(['Rule', '#Nodes', '#Alone'], obstacles, cellsOf));
}

// A simulated pod, and the nodes that it meets, need not exist, so they get no links.
export function explanation(x, {simulated = false} = {}) {
  const [tone, verdict] = verdictOf(x);
  const nameOf = (node) => (simulated ? el('b', node) : nodeLink(node, x.pod));
  return [
    el('div.notice', {'data-tone': tone}, el('b', verdict), el('p', x.headline), x.diagnosis && suggestion(x.diagnosis.fixes)),
    x.waits.filter((wait) => wait.text !== x.headline).map((wait) => el('p.notice', {'data-tone': 'warn'}, `Also, ${wait.text}`)),
    x.preemption && victimTable(x.preemption),
    x.best.length > 0 && section('Best nodes', scoreTable(x.best, x.pod)),
    x.feasible === 0 && x.misses.length > 0 && missList(x.misses, nameOf),
    x.obstacles.length > 0 && obstacleTable(x.obstacles),
    el('p.faint', `Profile ${x.profile}`),
  ];
}
