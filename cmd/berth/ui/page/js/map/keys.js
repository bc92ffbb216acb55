// The map is one stop for Tab. Within it, these keys move from tile to tile.

const groupOf = (tile) => tile.closest('.group');
const firstOf = (group) => group?.querySelector('.tile');
const lastOf = (group) => group?.querySelector('.tile:last-child');

function rowsAway(tile, rows) {
  const tiles = [...tile.parentElement.children];
  const secondRow = tiles.findIndex((other) => other.offsetTop > tiles[0].offsetTop);
  const columns = secondRow < 0 ? tiles.length : secondRow;
  return tiles[tiles.indexOf(tile) + rows * columns];
}

const moves = new Map([
  ['ArrowRight', (tile) => tile.nextElementSibling ?? firstOf(groupOf(tile).nextElementSibling)],
  ['ArrowLeft', (tile) => tile.previousElementSibling ?? lastOf(groupOf(tile).previousElementSibling)],
  ['ArrowDown', (tile) => rowsAway(tile, 1) ?? firstOf(groupOf(tile).nextElementSibling)],
  ['ArrowUp', (tile) => rowsAway(tile, -1) ?? lastOf(groupOf(tile).previousElementSibling)],
  ['PageDown', (tile) => firstOf(groupOf(tile).nextElementSibling)],
  ['PageUp', (tile) => firstOf(groupOf(tile).previousElementSibling)],
  ['Home', (tile) => firstOf(groupOf(tile))],
  ['End', (tile) => lastOf(groupOf(tile))],
]);

export function moveByKey(event) {
  const tile = event.target.closest('.tile');
  if (!tile || event.altKey || event.ctrlKey || event.metaKey) {
    return;
  }
  if (moves.has(event.key)) {
    event.preventDefault();
    moves.get(event.key)(tile)?.focus();
  } else if (event.key === 'Enter' || event.key === ' ') {
    event.preventDefault();
    tile.click();
  }
}
