// Lays out the answers of Simulate's searches.

import {link} from './address.js';
import {el} from './dom.js';
import {count, number} from './format.js';
import {listing} from './parts.js';

const isSafe = (outcome) => outcome.verdict === 'VERDICT_FITS';

export const verdictWords = {VERDICT_FITS: 'safe', VERDICT_DOES_NOT_FIT: 'blocked', VERDICT_NOT_JUDGED: 'not judged'};

// searchAnswer is a search's answer in a sentence, or undefined for an ordinary simulation.
export function searchAnswer({fewestNodes, shrink, maxReplicas, eachValue, drainedNodes}) {
  if (fewestNodes) {
    const models = fewestNodes.models.filter((model) => model.count > 0).map((model) => `${model.count} like ${model.like}`);
    if (!fewestNodes.found) {
      return `No number of nodes helps: ${fewestNodes.reason}`;
    }
    return models.length > 0 ? `Add ${models.join(' and ')}. None of them can be left out.` : 'No node needs to be added.';
  }
  if (shrink) {
    return `${count(drainedNodes.length, 'node')} can go together, and ${number(shrink.kept.length)} must stay. ` +
      'A larger set may exist.';
  }
  if (maxReplicas) {
    return `Room for ${count(maxReplicas.replicas, 'replica')}. What stops one more: ${maxReplicas.reason}`;
  }
  if (eachValue) {
    const {key, removed, values} = eachValue;
    return `By ${key}, ${number(values.filter(isSafe).length)} of ${number(values.length)} are safe to ` +
      `${removed ? 'lose' : 'drain'}, one at a time.`;
  }
  return undefined;
}

// trialLink opens the ordinary simulation of one value, with the rest of the question as it is.
export function trialLink({removed}, {value, nodes}, params) {
  const field = removed ? 'remove' : 'drain';
  const targets = [params[field], ...nodes].filter(Boolean).join(',');
  return el('a.name', {href: link('what-if', {...params, search: '', node: '', [field]: targets})}, value || 'empty value');
}

export function searchDetails({shrink, eachValue}, params) {
  const blockedFirst = eachValue?.values.toSorted((a, b) => isSafe(a) - isSafe(b));
  const cellsOf = (outcome) => [trialLink(eachValue, outcome, params), verdictWords[outcome.verdict], outcome.reason];
  return [
    shrink && listing('Must stay', ['Node', 'Why'], shrink.kept, (kept) => [kept.node, kept.reason]),
    eachValue && listing('Each in turn', [eachValue.key, 'Verdict', 'Why'], blockedFirst, cellsOf),
  ];
}

// searchOn shows what a search found about one node.
export function searchOn({shrink, eachValue}, node, params) {
  const kept = shrink?.kept.find((other) => other.node === node);
  const outcome = eachValue?.values.find(({nodes}) => nodes.includes(node));
  return [
    kept && el('p.notice', el('b', 'Must stay: '), kept.reason),
    outcome && el('p.notice', trialLink(eachValue, outcome, params), ` is ${verdictWords[outcome.verdict]}. `, outcome.reason),
  ];
}
