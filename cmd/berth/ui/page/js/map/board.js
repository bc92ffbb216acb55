import {current, go, here} from '../address.js';
import {el, fill} from '../dom.js';
import {emptyState, placeholder} from '../parts.js';
import {NodeMap} from './node-map.js';
import {roomCard} from './rooms.js';
import {legendOf} from './tiles.js';

// mapRequest is the MapNodesRequest for an address.
export const mapRequest = (params) => ({groupBy: params.group, resource: params.resource});

// Board is the map with its totals, controls and legend, as Nodes and What if both show it.
export class Board {
  #notice = el('div');
  #rooms = el('div.rooms', {role: 'group', 'aria-label': 'Resource to colour by'});
  #groupBy = el('select', {name: 'group'});
  #order = el('select', {name: 'order'}, el('option', {value: ''}, 'name'), el('option', {value: 'value'}, 'colour'));
  #find = el('input', {name: 'find', 'aria-label': 'Find a node', placeholder: 'name', autocomplete: 'off'});
  #legend = el('div.legend');
  #map = new NodeMap();
  #body;
  #drawn = {};

  constructor(container, ...moreControls) {
    const finder = el('form', el('label', 'Find', this.#find));
    const toolbar = el('div.toolbar',
      el('label', 'Group by', this.#groupBy), el('label', 'Sort by', this.#order), finder, moreControls);
    this.#body = el('div.board-body', {hidden: ''}, this.#rooms, toolbar, this.#legend, this.#map.element);
    container.append(this.#notice, this.#body);

    this.#groupBy.addEventListener('change', () => go(here({group: this.#groupBy.value})));
    this.#order.addEventListener('change', () => go(here({order: this.#order.value})));
    this.#find.addEventListener('input', () => this.#find.setCustomValidity(''));
    finder.addEventListener('submit', (event) => {
      event.preventDefault();
      this.#openMatch(this.#find.value.trim());
    });
  }

  // wait is for a Feed without data. While the next loads, the last map stays, dimmed.
  wait(state) {
    const keep = !state.error && !this.#body.hidden;
    this.dim();
    this.#body.hidden = !keep;
    fill(this.#notice, !keep && placeholder(state));
  }

  dim() {
    this.#body.setAttribute('aria-busy', 'true');
  }

  clear() {
    this.#body.hidden = true;
    fill(this.#notice);
  }

  // draw shows a MapNodesResponse. makePaint is called only if map or overlay is new.
  draw(map, overlay, makePaint) {
    const {params} = current();
    const isEmpty = map.groups.length === 0;
    this.#body.hidden = isEmpty;
    this.#body.setAttribute('aria-busy', 'false');
    fill(this.#notice, isEmpty && emptyState('No nodes', 'This cluster has none, or its dump left them out.'));
    const isChosen = (room) => room.resource.name === map.resource.name && !overlay?.pod;
    fill(this.#rooms, map.rooms.map((room) => roomCard(room, isChosen(room))));

    const drawn = this.#drawn;
    if (map !== drawn.map || overlay !== drawn.overlay || params.order !== drawn.order) {
      this.#drawn = {map, overlay, order: params.order};
      const paint = makePaint();
      this.#drawControls(map, params);
      fill(this.#legend, legendOf(paint));
      this.#map.draw({groups: map.groups, paint, sorted: params.order === 'value'});
    }
    this.#map.select(params.node);
  }

  focus() {
    this.#map.focus();
  }

  #drawControls(map, params) {
    const keys = [...new Set([...map.labelKeys, map.groupBy])];
    const shown = [...this.#groupBy.options].map((option) => option.value);
    if (JSON.stringify(keys) !== JSON.stringify(shown)) { // or new data would close the open list
      fill(this.#groupBy, keys.map((key) => el('option', {value: key}, key)));
    }
    this.#groupBy.value = map.groupBy;
    this.#order.value = params.order === 'value' ? 'value' : '';
  }

  #openMatch(text) {
    const names = this.#drawn.map.groups.flatMap((group) => group.nodes.map((node) => node.name));
    const node = names.includes(text) ? text : names.find((name) => name.includes(text));
    if (node) {
      go(here({node}));
      this.#map.focus(node);
    } else {
      this.#find.setCustomValidity('No node has that in its name.');
      this.#find.reportValidity();
    }
  }
}
