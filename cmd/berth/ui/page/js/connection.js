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
const delayed = new Set();

export function noteAnswer(feed) {
  forget(feed);
  if (outages.size + delayed.size === 0) {
    lastAnswer = new Date().toLocaleTimeString('en-GB');
  }
  draw();
}

export function noteDelay(feed) {
  delayed.add(feed);
  draw();
}

export function noteOutage(feed, error) {
  delayed.delete(feed);
  outages.set(feed, error);
  draw();
}

// forget leaves the banner until some other feed has an answer.
export function forget(feed) {
  outages.delete(feed);
  delayed.delete(feed);
}

function freshnessText() {
  if (outages.size > 0) {
    return 'Not up to date';
  }
  return delayed.size > 0 ? `Waiting for an answer${lastAnswer && ` since ${lastAnswer}`}` : `Connected · ${lastAnswer}`;
}

function draw() {
  const [error] = outages.values();
  banner.hidden = !error;
  document.body.classList.toggle('stale', Boolean(error));
  freshness.classList.toggle('behind', outages.size + delayed.size > 0);
  fill(freshness, freshnessText());
  const [title, advice] = error ? outageTexts[error.code](error) : [];
  if (title !== shownTitle) { // or a screen reader would read it out at each try
    shownTitle = title;
    fill(banner, title && [el('b', title), ` ${advice}`, lastAnswer && ` The last answer came at ${lastAnswer}.`]);
  }
}
