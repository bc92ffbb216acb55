// Calls to berth ui, which relays them to the service. Each line of an answer is a result or an error.

import {token} from './token.js';

export class CallError extends Error {
  // code is gRPC's, or Disconnected if berth ui itself cannot be reached.
  constructor(code, message) {
    super(message);
    this.code = code;
    // An outage is no fault of the question, so asking again may help.
    this.isOutage = ['Disconnected', 'Unauthenticated', 'Unavailable'].includes(code);
  }
}

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split('\n');
    lines[0] = partial + lines[0];
    partial = lines.pop();
    yield* lines;
  }
}

// post returns the last result, and shows each to onResult as it arrives.
export async function post(path, request, signal, onResult) {
  let last;
  try {
    const headers = {Authorization: `Bearer ${token()}`, 'Content-Type': 'application/json'};
    const response = await fetch(`/api/${path}`, {method: 'POST', headers, body: JSON.stringify(request), signal});
    for await (const line of linesOf(response)) {
      last = JSON.parse(line);
      if (last.result) {
        onResult?.(last.result);
      }
    }
  } catch (error) {
    throw new CallError('Disconnected', error.message);
  }
  if (!last?.result) {
    throw new CallError(last?.error?.code ?? 'Disconnected', last?.error?.message ?? 'the answer is empty');
  }
  return last.result;
}

// rpc calls a method of berth.v1.DecisionService.
export function rpc(method, request, signal, onResult) {
  return post(`rpc/${method}`, request, signal, onResult);
}
