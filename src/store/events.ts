import type { Kysely } from "kysely";
import type { StoredEvent } from "../protocol/events.ts";
import { batches } from "./batches.ts";
import { DeliveryStore, insertDeliveries, type NewDelivery, UNFINISHED } from "./deliveries.ts";
import { insertSession, type NewSession } from "./sessions.ts";
import type { EventRow, Tables } from "./tables.ts";

const PRUNED_AT_ONCE = 500;

/** An event with all that it causes, which is stored whole or not at all. */
export interface Publication {
  event: EventRow;
  deliveries: NewDelivery[];
  sessions: NewSession[];
  /** Resumed, if they are stopped. */
  woken: string[];
}

export interface InCommit {
  events: EventStore;
  deliveries: DeliveryStore;
}

export class EventStore {
  constructor(private readonly db: Kysely<Tables>) {}

  /** Stores what `choose` returns in the commit that it runs in, and returns the ids of the events that were not repeats of a `fire_key`. */
  add(choose: (stores: InCommit) => Promise<readonly Publication[]>): Promise<Set<string>> {
    return this.db.transaction().execute(async (db) => {
      const publications = await choose({ events: new EventStore(db), deliveries: new DeliveryStore(db) });
      const added = new Set<string>();
      for (const batch of batches(publications)) {
        const insert = db.insertInto("events").values(batch.map(({ event }) => event));
        for (const { id } of await insert
          .onConflict((conflict) => conflict.doNothing())
          .returning("id")
          .execute())
          added.add(id);
      }
      const fresh = publications.filter(({ event }) => added.has(event.id));
      for (const session of fresh.flatMap(({ sessions }) => sessions)) await insertSession(db, session);
      for (const ids of batches([...new Set(fresh.flatMap(({ woken }) => woken))])) {
        await db.updateTable("sessions").set({ stopped: 0 }).where("id", "in", ids).where("stopped", "=", 1).execute();
      }
      await insertDeliveries(
        db,
        fresh.flatMap(({ deliveries }) => deliveries),
      );
      return added;
    });
  }

  async get(id: string): Promise<StoredEvent | undefined> {
    const row = await this.db.selectFrom("events").select("json").where("id", "=", id).executeTakeFirst();
    return row && JSON.parse(row.json);
  }

  async idOfFire(key: string): Promise<string | undefined> {
    return (await this.db.selectFrom("events").select("id").where("fire_key", "=", key).executeTakeFirst())?.id;
  }

  /** The JSON of each, newest first. */
  async list({ type, beforeId, limit }: { type?: string; beforeId?: string; limit: number }): Promise<string[]> {
    let query = this.db.selectFrom("events").select("json").orderBy("id", "desc").limit(limit);
    if (type) query = query.where("type", "=", type);
    if (beforeId) query = query.where("id", "<", beforeId);
    return (await query.execute()).map(({ json }) => json);
  }

  /** The id of the oldest of the newest `count` events, if there are that many. */
  async oldestOfNewest(count: number): Promise<string | undefined> {
    const newest = this.db.selectFrom("events").select("id").orderBy("id", "desc");
    return (
      await newest
        .limit(1)
        .offset(count - 1)
        .executeTakeFirst()
    )?.id;
  }

  /**
   * Deletes some of the events before `beforeId`, and those before `unroutedBeforeId` that went to nobody. One with
   * work or an answer still to come, or that needs a person, stays. Returns whether there may be more.
   */
  async prune(beforeId: string, unroutedBeforeId: string): Promise<boolean> {
    const old = this.db
      .selectFrom("events")
      .select("id")
      .where("id", "<", [beforeId, unroutedBeforeId].sort()[1] ?? beforeId)
      .where(({ eb, not, exists, and, or, selectFrom }) => {
        const its = selectFrom("deliveries").select("event_id").whereRef("event_id", "=", "events.id");
        const open = its.where((row) =>
          row.or([
            row("stage", "in", UNFINISHED),
            row("answer", "=", "open"),
            row("relay_at", "is not", null),
            row("attention_at", "is not", null),
          ]),
        );
        return and([not(exists(open)), or([eb("events.id", "<", beforeId), not(exists(its))])]);
      })
      .limit(PRUNED_AT_ONCE);
    return (
      (await this.db.deleteFrom("events").where("id", "in", old).returning("id").execute()).length === PRUNED_AT_ONCE
    );
  }
}
