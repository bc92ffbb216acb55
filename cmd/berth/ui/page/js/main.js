// Shows the view that the address names. A view has show(params), hide() and closed(params).

import {current, go, link} from './address.js';
import {post} from './api.js';
import {fill} from './dom.js';
import {Feed} from './feed.js';
import {refreshAges} from './format.js';
import {recall, remember} from './storage.js';
import {takeTokenFromAddress} from './token.js';
import * as nodes from './views/nodes.js';
import * as pending from './views/pending.js';
import * as whatIf from './views/what-if.js';

const views = new Map([['pending', pending], ['nodes', nodes], ['what-if', whatIf]]);

function route() {
  takeTokenFromAddress();
  if (!views.has(current().view)) {
    history.replaceState(null, '', link('nodes'));
  }
  const {view, params} = current();
  for (const tab of document.querySelectorAll('nav a')) {
    const name = tab.dataset.view;
    document.getElementById(name).hidden = name !== view;
    tab.setAttribute('aria-current', name === view ? 'page' : 'false');
    if (name === view) {
      tab.setAttribute('href', location.hash); // so that coming back finds the view as it was left
      document.title = `${tab.textContent} · Berth`;
    } else {
      views.get(name).hide();
    }
  }
  views.get(view).show(params);
}

function closePanelOnEscape(event) {
  if (event.key === 'Escape' && !event.target.matches('input, select, textarea')) {
    const {view, params} = current();
    go(link(view, views.get(view).closed(params)));
  }
}

function setUpTheme() {
  const choice = document.getElementById('theme');
  choice.value = recall('theme');
  document.documentElement.dataset.theme = choice.value;
  choice.addEventListener('change', () => {
    remember('theme', choice.value);
    document.documentElement.dataset.theme = choice.value;
  });
}

const source = new Feed({
  once: true,
  load: (request, signal) => post('source', request, signal),
  draw() {
    const {data} = source.state;
    if (data) {
      fill(document.getElementById('source'), `${data.kind}: ${data.name}`);
      whatIf.setDefaultNamespace(data.namespace);
    }
  },
});

setUpTheme();
addEventListener('hashchange', route);
addEventListener('keydown', closePanelOnEscape);
setInterval(refreshAges, 1000);
route();
source.follow({});
