// All that a view shows is in the address, as #/VIEW?NAME=VALUE. Browsers send that part to no server.

export function current() {
  const [, view, query] = location.hash.match(/^#\/([^?]*)\??(.*)/) ?? [];
  return {view, params: Object.fromEntries(new URLSearchParams(query))};
}

export function link(view, params = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  // A slash needs no escape here, and names read better with it.
  return `#/${view}${query && '?'}${query.replaceAll('%2F', '/')}`;
}

// here links to the present view with some parameters changed. An empty value removes one.
export function here(changes) {
  const {view, params} = current();
  return link(view, {...params, ...changes});
}

export function go(address) {
  location.hash = address;
}
