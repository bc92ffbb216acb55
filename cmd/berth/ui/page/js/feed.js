import {forget, noteAnswer, noteDelay, noteOutage} from './connection.js';

const minInterval = 2000;
const maxInterval = 60_000;
// A feed waits this many times as long as its last answer took, so that a page left open costs little.
const restFactor = 10;

// After this long without an answer, the page stops claiming to be current.
const patience = 4000;

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function untilVisible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener('visibilitychange', resolve, {once: true}));
  }
}

// A Feed keeps the answer to one request up to date.
export class Feed {
  // state is {data}, {error}, or {} while loading.
  state = {};
  #options;
  #request;
  #stopper = new AbortController();

  // load(request, signal) fetches the data, and draw() is called whenever state changes. With once, the
  // first answer stands.
  constructor({load, draw, once = false}) {
    this.#options = {load, draw, once};
  }

  // follow changes the request, if it differs. An undefined one stops the feed.
  follow(request) {
    if (JSON.stringify(request) === this.#request) {
      return;
    }
    this.#request = JSON.stringify(request);
    this.#stopper.abort();
    this.#stopper = new AbortController();
    this.state = {};
    forget(this);
    if (request !== undefined) {
      this.#run(request, this.#stopper.signal);
    }
  }

  stop() {
    this.follow(undefined);
  }

  async #run(request, signal) {
    let shown;
    while (!signal.aborted) {
      const start = performance.now();
      const overdue = setTimeout(() => signal.aborted || this.#options.once || noteDelay(this), patience);
      const state = await this.#options.load(request, signal).then((data) => ({data}), (error) => ({error}));
      clearTimeout(overdue);
      const took = performance.now() - start;
      if (signal.aborted) {
        return;
      }
      const isOutage = state.error?.isOutage;
      if (isOutage) {
        noteOutage(this, state.error);
      } else {
        noteAnswer(this);
      }
      // During an outage the last data stays, under a banner that gives its age.
      const text = state.error?.message ?? JSON.stringify(state.data);
      if (text !== shown && !(isOutage && this.state.data)) {
        shown = text;
        this.state = state;
        this.#options.draw();
      }
      if (this.#options.once && !isOutage) {
        return;
      }
      await sleep(isOutage ? minInterval : Math.min(Math.max(took * restFactor, minInterval), maxInterval));
      await untilVisible();
    }
  }
}
