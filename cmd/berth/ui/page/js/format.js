// Numbers and names in words. The API sends 64-bit integers as strings.

import {el} from './dom.js';

const whole = new Intl.NumberFormat('en');
const rounded = new Intl.NumberFormat('en', {maximumFractionDigits: 2, roundingMode: 'trunc'});
const roughly = new Intl.NumberFormat('en', {maximumFractionDigits: 0, roundingMode: 'trunc'});

export const number = (value) => whole.format(value);

export function count(value, noun) {
  return `${number(value)} ${noun}${Number(value) === 1 ? '' : 's'}`;
}

// Amounts are rounded down, so that a pod of the size shown does fit.
const decimal = (value) => (value < 100 ? rounded : roughly).format(value);

export function cores(millicores) {
  return millicores > 0 && millicores < 1000 ? `${millicores}m` : decimal(millicores / 1000);
}

export function bytes(value) {
  const units = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
  const power = Math.floor(Math.log2(Math.max(value, 1)) / 10);
  return decimal(value / 1024 ** power) + units[power];
}

export function amount(resource, value) {
  const formats = {TYPE_CPU: cores, TYPE_MEMORY: bytes, TYPE_STORAGE: bytes};
  return (formats[resource.type] ?? number)(Number(value));
}

export function amountWithUnit(resource, value) {
  switch (resource.type) {
    case 'TYPE_CPU':
      return `${amount(resource, value)} CPU`;
    case 'TYPE_PODS':
      return count(value, 'slot');
    case 'TYPE_DEVICES':
      return count(value, 'device');
    default:
      return amount(resource, value);
  }
}

export function resourceTitle({name}) {
  const titles = {cpu: 'CPU', memory: 'Memory', pods: 'Pods', 'ephemeral-storage': 'Ephemeral storage'};
  if (Object.hasOwn(titles, name)) {
    return titles[name];
  }
  return name.replace(/^class:$/, 'Volumes without a class').replace(/^class:(.*)/, '$1 storage')
    .replace(/^driver:(.*)/, '$1 devices');
}

export const shareUsed = ({used, total}) => (total > 0 ? used / total : 0);

// Only what is quite full is 100%.
export const percent = (share) => `${Math.floor(share * 100 + 1e-9)}%`;

export const keyOf = ({namespace, name}) => (namespace ? `${namespace}/${name}` : name);

export const workloadName = ({kind, name}) => `${kind.toLowerCase()}/${name}`;

export function podRef(key) {
  const slash = key.indexOf('/');
  return {ref: {namespace: key.slice(0, Math.max(slash, 0)), name: key.slice(slash + 1)}};
}

function elapsed(timestamp) {
  const seconds = Math.max((Date.now() - Date.parse(timestamp)) / 1000, 0);
  const units = [['d', 86400], ['h', 3600], ['m', 60]];
  const [unit, length] = units.find(([, length]) => seconds >= 2 * length) ?? ['s', 1];
  return Math.floor(seconds / length) + unit;
}

// age is an element that refreshAges keeps true while the data stands still.
export function age(timestamp) {
  return timestamp && el('time', {datetime: timestamp, title: timestamp}, elapsed(timestamp));
}

export function refreshAges() {
  for (const time of document.querySelectorAll('time')) {
    const text = elapsed(time.dateTime);
    if (time.textContent !== text) {
      time.textContent = text;
    }
  }
}
