// Says how fresh the page is, and why if it is not.

import {el, fill} from './dom.js';

const freshness = document.getElementById('freshness');
const banner = document.getElementById('outage');

const outageTexts = {
  Disconnected: () => ['The connection to berth ui is lost.', 'Is it still running? The page keeps trying.'],
  Unauthenticated: () => [
    'This page needs its token.',
    'Open the address that berth ui printed, in this tab or another. The token changes at each start.',
  ],
  Unavailable: (error) => ['The service has no current view of the cluster.', `${error.message}. The page keeps trying.`],
};

let lastAnswer = '';
let shownTitle = '';
// outages has the error of each feed that gets no answer. One that does must not hide them.
const outages = new Map();

export function noteAnswer(feed) {
  outages.delete(feed);
  if (outages.size === 0) {
    lastAnswer = new Date().toLocaleTimeString('en-GB');
  }
  draw();
}

export function noteOutage(feed, error) {
  outages.set(feed, error);
  draw();
}

export function forget(feed) {
  outages.delete(feed); // the banner stays until some other feed has an answer
}

function draw() {
  const [error] = outages.values();
  banner.hidden = !error;
  document.body.classList.toggle('stale', Boolean(error));
  fill(freshness, error ? 'Not up to date' : `Connected · ${lastAnswer}`);
  const [title, advice] = error ? outageTexts[error.code](error) : [];
  if (title !== shownTitle) { // or a screen reader would read it out at each try
    shownTitle = title;
    fill(banner, title && [el('b', title), ` ${advice}`, lastAnswer && ` The last answer came at ${lastAnswer}.`]);
  }
}
