// Small pieces that the views share.

import {link} from './address.js';
import {el} from './dom.js';
import {count} from './format.js';

const maxRows = 200;

export function section(title, ...children) {
  return el('section', el('h3', title), children);
}

export function fold(key, title, ...children) {
  return el('details', el('summary', {'data-key': key}, title), children);
}

// A heading that starts with # is that of a column of numbers.
export function table(headings, items, cellsOf) {
  const style = (column) => (headings[column].startsWith('#') ? '.number' : '');
  const header = headings.map((heading, i) => el(`th${style(i)}`, {scope: 'col'}, heading.replace('#', '')));
  const row = (item) => el('tr', cellsOf(item).map((cell, i) => el(`td${style(i)}`, cell)));
  return [
    el('table', el('thead', el('tr', header)), el('tbody', items.slice(0, maxRows).map(row))),
    items.length > maxRows && el('p.faint', `and ${count(items.length - maxRows, 'more row')}`),
  ];
}

// listing is a table with a title, or nothing if it has no rows.
export function listing(title, headings, items, cellsOf) {
  return items.length > 0 && section(title, table(headings, items, cellsOf));
}

export function tags(texts) {
  return texts.filter(Boolean).map((text) => [el('span.tag', text), ' ']);
}

export function bar(share, tone) {
  return el('span.bar', {'--fill': `${Math.min(share, 1) * 100}%`, 'data-tone': tone});
}

export function panelHeading(kind, name, closed) {
  return el('header.panel-heading',
    el('div', el('div.eyebrow', kind), el('h2', name)),
    closed && el('a.close', {href: closed, 'aria-label': `Close ${kind.toLowerCase()}`, title: 'Close (Esc)'}, '×'));
}

export function nodeLink(node, pod) {
  return el('a.name', {href: link('nodes', {pod, node})}, node);
}

export function emptyState(title, ...children) {
  return el('div.empty', el('h2', title), el('p', children));
}

export function warningList(warnings = []) {
  const lines = warnings.map((warning) => el('p', el('b', 'Warning: '), warning));
  return lines.length > 0 && el('div.notice', {'data-tone': 'warn'}, lines);
}

// placeholder stands in for data that a Feed does not have.
export function placeholder({error}) {
  if (!error) {
    return el('p.loading', {role: 'status'}, 'Loading…');
  }
  if (error.isOutage) {
    return el('p.loading', 'Nothing to show until there is an answer.');
  }
  return el('p.notice.error', {'data-tone': 'bad', role: 'alert'}, el('b', 'Error: '), error.message);
}
