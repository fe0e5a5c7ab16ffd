import { getHeapStatistics } from "node:v8";
import { collectGarbage } from "../protocol/garbage.ts";

const YOUNG = { everyMs: 500, bytes: 3 * 2 ** 20 };
const UNUSED = { everyMs: 60_000, bytes: 16 * 2 ** 20 };

/** V8 gives memory back only once a process is idle, so a host that always has a little to do would grow by 3 MB a minute. */
export function keepMemoryFlat(): void {
  // Buffers that die young are freed no sooner than this, and the allocator keeps their peak for good.
  whenGrown(
    YOUNG,
    () => collectGarbage({ type: "minor" }),
    () => {
      const { used_heap_size, external_memory } = getHeapStatistics();
      return used_heap_size + external_memory;
    },
  );
  // Only this kind empties V8's pool of freed pages. It stops the host for some tens of milliseconds.
  whenGrown(
    UNUSED,
    () => collectGarbage({ type: "major", flavor: "last-resort" }),
    () => {
      const { total_physical_size, external_memory } = getHeapStatistics();
      return process.memoryUsage.rss() - total_physical_size - external_memory;
    },
  );
}

function whenGrown({ everyMs, bytes }: typeof YOUNG, collect: () => void, measure: () => number): void {
  let least = measure();
  setInterval(() => {
    const now = measure();
    least = Math.min(least, now);
    if (now - least < bytes) return;
    collect();
    least = measure();
  }, everyMs).unref();
}
