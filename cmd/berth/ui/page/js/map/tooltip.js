import {el, fill} from '../dom.js';

const margin = 8;

// addTooltip spells out the tile under the pointer or the keyboard's focus.
export function addTooltip(map) {
  // A screen reader has the tile's label already.
  const tooltip = el('div.tooltip', {hidden: '', 'aria-hidden': 'true'});
  document.body.append(tooltip);

  function show({target}) {
    const tile = target.closest('.tile');
    tooltip.hidden = !tile;
    if (!tile) {
      return;
    }
    const [name, ...rest] = tile.getAttribute('aria-label').split(': ');
    fill(tooltip, el('b', name), el('div', rest.join(': ')));
    const box = tile.getBoundingClientRect();
    const left = Math.min(box.left, innerWidth - tooltip.offsetWidth - margin);
    tooltip.style.translate = `${Math.max(left, margin)}px ${box.top - tooltip.offsetHeight - margin}px`;
  }
  function hide() {
    tooltip.hidden = true;
  }

  map.addEventListener('pointerover', show);
  map.addEventListener('focusin', show);
  map.addEventListener('pointerleave', hide);
  map.addEventListener('focusout', hide);
  addEventListener('wheel', hide, {passive: true});
  addEventListener('hashchange', hide);
}
