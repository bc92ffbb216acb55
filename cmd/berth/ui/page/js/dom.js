// Elements are made only here, and a string always becomes a text node. The content security
// policy forbids every way of turning one into markup.

// Control characters, and those that reorder text, could make one name pass for another.
const misleading = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

export function printable(text) {
  return String(text).replace(misleading, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

function nodesOf(children) {
  return children.flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : printable(child)));
}

// el('a.quiet', {href}, 'text') makes an element. The attributes are optional, and
// children that are empty, false or undefined are left out.
export function el(description, ...children) {
  const [tag, ...classes] = description.split('.');
  const element = document.createElement(tag);
  if (classes.length > 0) {
    element.className = classes.join(' ');
  }
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('--')) {
      element.style.setProperty(name, value);
    } else if (value !== undefined) {
      element.setAttribute(name, value);
    }
  }
  for (const node of nodesOf(children)) {
    element.append(node);
  }
  return element;
}

// fill replaces what a container holds. New data must not take the keyboard's place away, or fold what was unfolded.
export function fill(container, ...children) {
  const identity = (element) => element.dataset.key ?? element.getAttribute('href');
  const focused = container.contains(document.activeElement) ? identity(document.activeElement) : null;
  const unfolded = new Set([...container.querySelectorAll('details[open] > summary')].map(identity));
  container.replaceChildren(...nodesOf(children));
  for (const summary of container.querySelectorAll('summary')) {
    summary.parentElement.open = unfolded.has(identity(summary));
  }
  if (focused) {
    const candidates = [...container.querySelectorAll('[href], [data-key]')];
    candidates.find((element) => identity(element) === focused)?.focus({preventScroll: true});
  }
}
