import { LIMITS } from "../protocol/limits.ts";
import type { Store } from "../store/store.ts";
import { firstIdAt } from "./ids.ts";

const DAY_MS = 86_400_000;
const EVERY_MS = 60_000;

/** Deletes some of the events that are no longer kept, and returns when to go on. */
export async function prune({ events: store, eventRoutes }: Store): Promise<number> {
  const now = Date.now();
  await eventRoutes.forgetDeleted();
  const byAge = firstIdAt("evt", now - 30 * DAY_MS);
  const byCount = (await store.oldestOfNewest(LIMITS.eventsKept)) ?? "";
  const [, before = byAge] = [byAge, byCount].sort();
  return (await store.prune(before, firstIdAt("evt", now - DAY_MS))) ? now : now + EVERY_MS;
}
