import { setImmediate } from "node:timers/promises";
import type { Kysely } from "kysely";
import type { StateEntry } from "../protocol/agent.ts";
import { FLOOR_KEY } from "../protocol/state-value.ts";
import { batches } from "./batches.ts";
import type { Tables } from "./tables.ts";

export class StateStore {
  constructor(private readonly db: Kysely<Tables>) {}

  async list(sessionId: string): Promise<StateEntry[]> {
    const query = this.db.selectFrom("state").select(["key", "rev", "json"]).where("session_id", "=", sessionId);
    return (await query.execute()).map(({ key, rev, json }) => ({ key, rev, json: json ?? undefined }));
  }

  /** Forgets deleted keys. The floor goes in first, so that a revision can never fall. */
  async prune(sessionId: string, floor: number): Promise<void> {
    await this.write(sessionId, [{ key: FLOOR_KEY, rev: floor }], () => {});
    const deleted = this.db.deleteFrom("state").where("session_id", "=", sessionId).where("json", "is", null);
    await deleted.where("key", "!=", FLOOR_KEY).execute();
  }

  /** A large write goes in several commits with other work between them, each reported to `onStored`. */
  async write(sessionId: string, entries: readonly StateEntry[], onStored: (batch: StateEntry[]) => void) {
    for (const batch of batches(entries)) {
      if (batch[0] !== entries[0]) await setImmediate();
      await this.db
        .insertInto("state")
        .values(batch.map(({ key, rev, json }) => ({ session_id: sessionId, key, rev, json: json ?? null })))
        .onConflict((conflict) =>
          conflict
            .columns(["session_id", "key"])
            .doUpdateSet((row) => ({ rev: row.ref("excluded.rev"), json: row.ref("excluded.json") })),
        )
        .execute();
      onStored(batch);
    }
  }
}
