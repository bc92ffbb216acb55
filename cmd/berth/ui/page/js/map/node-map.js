import {go, here} from '../address.js';
import {el, fill} from '../dom.js';
import {count, number} from '../format.js';
import {moveByKey} from './keys.js';
import {roomSummary} from './rooms.js';
import {labelTile, paintTile, sizeFor} from './tiles.js';
import {addTooltip} from './tooltip.js';

// A label such as the hostname makes a group of each node, so groups come a page at a time.
const groupsPerPage = 100;
const minGroupWidth = 290;

// What a simulation changes must not be lost among thousands. Sorting is stable, so the rest stays by name.
const changedFirst = (a, b) => Boolean(b.look.changed) - Boolean(a.look.changed);
const byRank = (a, b) => changedFirst(a, b) || b.look.rank - a.look.rank;

// NodeMap draws a tile for each node. Thousands are quick because a tile is one element, which lasts
// from one drawing to the next and is touched only if its look changes.
export class NodeMap {
  #list = el('div.map', {role: 'listbox', 'aria-label': 'Nodes. Arrow keys move, and Enter opens one.'});
  #more = el('button.more', {type: 'button', hidden: ''});
  element = el('div', this.#list, this.#more);

  #tiles = new Map();
  #looks = new WeakMap();
  #layout = '';
  #shownGroups = groupsPerPage;
  #drawing;
  #selected;
  #tabStop;

  constructor() {
    this.#list.addEventListener('keydown', moveByKey);
    this.#list.addEventListener('focusin', ({target}) => this.#setTabStop(target));
    this.#list.addEventListener('click', ({target}) => {
      const tile = target.closest('.tile');
      if (tile) {
        go(here({node: tile.dataset.key}));
      }
    });
    this.#more.addEventListener('click', () => {
      this.#shownGroups += groupsPerPage;
      this.draw(this.#drawing);
    });
    addTooltip(this.#list);
  }

  draw({groups, paint, sorted}) {
    this.#drawing = {groups, paint, sorted};
    const size = sizeFor(groups.reduce((sum, group) => sum + group.nodes.length, 0));
    const shown = groups.slice(0, this.#shownGroups).map((group) => {
      const nodes = group.nodes.map((node) => ({name: node.name, look: paint.lookOf(node)}));
      return {...group, nodes: nodes.sort(sorted ? byRank : changedFirst)};
    });
    this.#layOut(shown, size);
    for (const [i, group] of shown.entries()) {
      this.#drawGroup(this.#list.children[i], group, size);
    }
    this.#more.hidden = groups.length === shown.length;
    fill(this.#more, `Show more groups (${number(groups.length - shown.length)} left)`);
  }

  select(name) {
    if (this.#tiles.get(name) === this.#selected) {
      return;
    }
    this.#selected?.removeAttribute('aria-selected');
    this.#selected = this.#tiles.get(name);
    this.#selected?.setAttribute('aria-selected', 'true');
    if (this.#selected) {
      this.#setTabStop(this.#selected);
      // The panel that opens with it makes the map narrower first.
      requestAnimationFrame(() => this.#selected?.scrollIntoView({block: 'nearest'}));
    }
  }

  // focus goes to the named node, or else to where it last was.
  focus(name) {
    (this.#tiles.get(name) ?? this.#tabStop)?.focus();
  }

  #setTabStop(tile) {
    this.#tabStop?.setAttribute('tabindex', '-1');
    this.#tabStop = tile;
    this.#tabStop?.setAttribute('tabindex', '0');
  }

  // #layOut puts the tiles in their groups, unless they are there already.
  #layOut(groups, size) {
    const layout = JSON.stringify([size.name, groups.map((group) => group.nodes.map((node) => node.name))]);
    if (layout === this.#layout) {
      return;
    }
    this.#layout = layout;
    const earlier = this.#tiles;
    this.#tiles = new Map();
    const tileFor = ({name}) => {
      const tile = earlier.get(name) ?? el('div.tile', {role: 'option', tabindex: '-1', 'data-key': name});
      this.#tiles.set(name, tile);
      return tile;
    };
    const hadFocus = this.#list.contains(document.activeElement);
    this.#list.dataset.size = size.name;
    fill(this.#list, groups.map(({nodes}) => {
      const width = Math.max(Math.ceil(nodes.length / size.rows) * size.pitch, minGroupWidth);
      return el('div.group', {role: 'group', '--width': `${width}px`}, el('header'), el('div.tiles', nodes.map(tileFor)));
    }));
    if (!this.#tabStop?.isConnected) {
      this.#setTabStop(this.#list.querySelector('.tile'));
    }
    if (hadFocus) {
      this.#tabStop?.focus({preventScroll: true});
    }
  }

  #drawGroup(element, group, size) {
    const title = group.unlabelled ? 'No such label' : group.value || 'Empty value';
    element.setAttribute('aria-label', title);
    fill(element.firstChild,
      el('h3', title, el('span.faint', count(group.nodes.length, 'node'))),
      group.room && roomSummary(group.room));
    for (const {name, look} of group.nodes) {
      const tile = this.#tiles.get(name);
      const key = `${size.name} ${look.tone} ${look.share} ${look.mark} ${look.unchanged} ${look.caption}`;
      if (this.#looks.get(tile) !== key) {
        this.#looks.set(tile, key);
        paintTile(tile, look);
        labelTile(tile, name, look, size);
      }
    }
  }
}
