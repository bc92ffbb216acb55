import {el, fill, printable} from '../dom.js';

// sizeFor picks tiles that show the whole cluster in about one screen. pitch is a tile's width with its gap,
// and rows is how tall a group gets before it widens.
export function sizeFor(nodes) {
  if (nodes <= 48) {
    return {name: 'large', pitch: 180, rows: 4};
  }
  if (nodes <= 600) {
    return {name: 'medium', pitch: 37, rows: 16};
  }
  return {name: 'small', pitch: 12, rows: 80};
}

// paintTile gives a tile a look; see paints.js.
export function paintTile(tile, look) {
  tile.dataset.tone = look.tone;
  tile.style.setProperty('--fill', `${Math.round(Math.min(look.share ?? 0, 1) * 100)}%`);
  for (const state of ['tainted', 'cordoned', 'changed', 'unchanged']) {
    tile.classList.toggle(state, Boolean(look[state]));
  }
}

export function labelTile(tile, name, look, size) {
  tile.setAttribute('aria-label', printable(`${name}: ${look.caption}`));
  if (size.name === 'large') {
    fill(tile,
      el('span.title', el('span.name', name), look.mark && el('span.mark', look.mark), look.figure && el('b', look.figure)),
      el('span.caption', look.caption));
  } else if (size.name === 'medium') {
    fill(tile, look.mark && el('span.mark', look.mark), look.figure && el('span', look.figure.replace('%', '')));
  } else {
    tile.textContent = look.mark ?? '';
  }
}

export function legendOf({title, legend}) {
  const entryOf = (entry) => {
    const swatch = el('span.tile', entry.mark);
    paintTile(swatch, entry);
    return el('span.entry', swatch, entry.text);
  };
  return [el('b', title), legend.filter(Boolean).map(entryOf)];
}
