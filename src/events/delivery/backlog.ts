import type { Peers } from "../../host/peers.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { DeliveryStore, NewDelivery } from "../../store/deliveries.ts";

const COUNTS_KEPT = 10_000;

const SESSIONS = {
  column: "session_id",
  limit: LIMITS.deliveriesPerSession,
  why: `The session already has ${LIMITS.deliveriesPerSession} deliveries waiting.`,
} as const;
const QUEUES = {
  column: "queue",
  limit: LIMITS.queuedSpawns,
  why: `${LIMITS.queuedSpawns} sessions are already waiting their turn.`,
} as const;

const lineOf = ({ queue, session_id }: NewDelivery) => queue ?? session_id;

/** Keeps the unfinished deliveries of each session, and of each queue of spawned ones, within their limit. */
export class Backlog {
  /** At least as many as each has. A host that is alone asks the store only when one nears its limit. */
  readonly #counts = new Map<string, number>();

  /** Call within the commit that adds `rows`. Returns those that have no room, with the reason. */
  async take(
    rows: readonly NewDelivery[],
    store: DeliveryStore,
    { isShared }: Peers,
  ): Promise<Map<NewDelivery, string>> {
    if (isShared || this.#counts.size > COUNTS_KEPT) this.#counts.clear();
    const lines = Map.groupBy(rows, lineOf);
    const counts = new Map(lines.keys().map((line) => [line, this.#counts.get(line)]));
    const full = new Map<NewDelivery, string>();
    if (isShared) await store.lockCounts([...lines.keys()]);

    for (const { column, limit, why } of [SESSIONS, QUEUES]) {
      const own = [...lines].filter(([, [first]]) => (column === "queue") === !!first?.queue);
      const unsure = own.flatMap(([line, { length }]) => ((counts.get(line) ?? limit) + length > limit ? line : []));
      for (const [line, count] of await store.countEach(column, unsure)) counts.set(line, count);
      for (const [line, added] of own) {
        const count = counts.get(line) ?? 0;
        for (const row of added.slice(Math.max(0, limit - count))) full.set(row, why);
        this.#counts.set(line, count + added.length);
      }
    }
    return full;
  }
}
