// The token comes in the address that berth ui prints. It is taken out at once, so that the address
// can be shared, and stored for the other tabs of this origin, which includes the port.

import {link} from './address.js';
import {recall, remember} from './storage.js';

export function takeTokenFromAddress() {
  const token = location.hash.match(/^#token=(\w+)/)?.[1];
  if (token) {
    remember('token', token);
    history.replaceState(null, '', link('nodes'));
  }
}

export const token = () => recall('token');
