import { setTimeout as sleep } from "node:timers/promises";

/** Resolves with the first truthy value that `probe` gives. */
export async function until(probe, timeoutMs = 20_000) {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const value = await probe();
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`Timed out waiting for ${probe}`);
    await sleep(10);
  }
}
