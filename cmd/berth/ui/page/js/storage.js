// A browser may forbid localStorage. Values then last as long as the page.

const fallback = new Map();

export function remember(key, value) {
  try {
    localStorage.setItem(key, value);
  } catch {
    fallback.set(key, value);
  }
}

export function recall(key) {
  try {
    return fallback.get(key) ?? localStorage.getItem(key) ?? '';
  } catch {
    return '';
  }
}
