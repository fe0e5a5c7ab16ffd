import { executionAsyncResource } from "node:async_hooks";

const kept: object[] = [];

/**
 * Keeps one of `process.nextTick`'s queue entries alive. If a full collection finds none, V8 drops their shape and
 * builds every later one the slow way: 600 ns instead of 80, several times for each request and frame.
 */
export function keepNextTickFast(): void {
  process.nextTick(() => kept.push(executionAsyncResource()));
}
