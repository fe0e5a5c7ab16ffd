import { type Kysely, sql } from "kysely";
import { batches } from "./batches.ts";
import type { DeliveryRow, Tables } from "./tables.ts";

export const UNFINISHED = ["queued", "pending", "running"] as const;

/** Spelt out, or SQLite would not see that it has an index for it. */
const IS_UNFINISHED = sql<boolean>`stage in ('queued', 'pending', 'running')`;

/** Sessions share locks, since PostgreSQL has room for few and an event may go to thousands. A power of two. */
const COUNT_LOCKS = 64;

type Given = "id" | "event_id" | "event_type" | "session_id" | "deliver_as" | "depth" | "stage" | "created_at";
export type NewDelivery = Pick<DeliveryRow, Given> & Partial<DeliveryRow>;
export type DeliveryChanges = Partial<Omit<DeliveryRow, "id">>;

/** What a delivery is called in its session's inbox and transcript. */
export function inboxIdOf({ id, attempt }: DeliveryRow): string {
  return `${id}.${attempt}`;
}

export class DeliveryStore {
  constructor(private readonly db: Kysely<Tables>) {}

  get #all() {
    return this.db.selectFrom("deliveries").selectAll("deliveries");
  }

  get(id: string): Promise<DeliveryRow | undefined> {
    return this.#all.where("id", "=", id).executeTakeFirst();
  }

  /** Newest first. */
  list(column: "event_id" | "session_id" | "route_id", value: string, limit: number): Promise<DeliveryRow[]> {
    return this.#all.where(column, "=", value).orderBy("id", "desc").limit(limit).execute();
  }

  /** Those that have a time in `column`, earliest first. */
  byTime(column: "expires_at" | "relay_at" | "attention_at", limit: number): Promise<DeliveryRow[]> {
    return this.#all.where(column, "is not", null).orderBy(column).limit(limit).execute();
  }

  inStage(sessionId: string, stage: DeliveryRow["stage"]): Promise<DeliveryRow[]> {
    return this.#all
      .where((row) => row.and({ session_id: sessionId, stage }))
      .orderBy("id")
      .execute();
  }

  /** The oldest pending one of a kind, unless the session still waits for its slot. */
  oldestPending(sessionId: string, deliverAs: DeliveryRow["deliver_as"]): Promise<DeliveryRow | undefined> {
    const queued = this.#all.where((row) => row.and({ session_id: sessionId, stage: "queued" }));
    return this.#all
      .where((row) => row.and({ session_id: sessionId, stage: "pending", deliver_as: deliverAs }))
      .where(({ not, exists }) => not(exists(queued)))
      .orderBy("id")
      .limit(1)
      .executeTakeFirst();
  }

  async countUnfinished(sessionId: string): Promise<number> {
    return (await this.countEach("session_id", [sessionId])).get(sessionId) ?? 0;
  }

  /** How many unfinished ones each of these sessions or queues has. */
  async countEach(column: "session_id" | "queue", values: readonly string[]): Promise<Map<string, number>> {
    const counts = new Map(values.map((value) => [value, 0]));
    for (const batch of batches(values)) {
      const rows = await this.db
        .selectFrom("deliveries")
        .select((row) => [row.ref(column).as("value"), row.fn.countAll().as("count")])
        .where(column, "in", batch)
        .where("stage", "in", UNFINISHED)
        .groupBy(column)
        .execute();
      for (const { value, count } of rows) counts.set(String(value), Number(count));
    }
    return counts;
  }

  /** On PostgreSQL: until this commit, no other that asks this adds to these sessions or queues. */
  async lockCounts(values: readonly string[]): Promise<void> {
    if (values.length === 0) return;
    // Always in one order, so that no two commits wait for each other.
    const locks = sql`select distinct hashtext(value) & ${COUNT_LOCKS - 1} as lock from unnest(${values}::text[]) as value order by 1`;
    await sql`select pg_advisory_xact_lock(hashtext('pi-web counts'), lock) from (${locks}) as locks`.execute(this.db);
  }

  async countNeedingAttention(): Promise<number> {
    const query = this.db.selectFrom("deliveries").select((row) => row.fn.countAll().as("count"));
    return Number((await query.where("attention_at", "is not", null).executeTakeFirstOrThrow()).count);
  }

  async countWaiting(): Promise<number> {
    const query = this.db.selectFrom("deliveries").select((row) => row.fn.countAll().as("count"));
    return Number((await query.where(IS_UNFINISHED).executeTakeFirstOrThrow()).count);
  }

  /** The queues that have work left, and the sessions that do but have no host. */
  unfinished(): Promise<Pick<DeliveryRow, "session_id" | "queue" | "stage">[]> {
    return this.db
      .selectFrom("deliveries")
      .leftJoin("sessions", "sessions.id", "session_id")
      .select(["session_id", "queue", "stage"])
      .where(IS_UNFINISHED)
      .where((row) => row.or([row("stage", "=", "queued"), row("owner", "is", null)]))
      .distinct()
      .execute();
  }

  /** The sessions that are to close once their work has ended well, and whose work has. */
  async finishedButOpen(): Promise<string[]> {
    const troubled = this.db
      .selectFrom("deliveries")
      .select("session_id")
      .where("stage", "in", [...UNFINISHED, "failed"]);
    const open = this.db
      .selectFrom("sessions")
      .select("id")
      .where((row) => row.and({ auto_close: 1, stopped: 0 }))
      .where("owner", "is", null);
    return (await open.where("id", "not in", troubled).execute()).map(({ id }) => id);
  }

  /** Whether a child of the session that is not stopped has work left. */
  async hasBusyChild(sessionId: string): Promise<boolean> {
    const children = this.db
      .selectFrom("sessions")
      .select("id")
      .where((row) => row.and({ parent_id: sessionId, stopped: 0 }));
    return !!(await this.#all
      .where("session_id", "in", children)
      .where("stage", "in", UNFINISHED)
      .limit(1)
      .executeTakeFirst());
  }

  /** Gives a queue's oldest delivery a slot if one is free, and returns it. A stopped session holds none. */
  async admitNext(queue: string): Promise<DeliveryRow | undefined> {
    const inQueue = this.db.selectFrom("deliveries").where("queue", "=", queue);
    const atWork = inQueue
      .innerJoin("sessions", "sessions.id", "session_id")
      .select((row) => row.fn.countAll<number>().as("count"))
      .where("stage", "in", ["pending", "running"])
      .where("stopped", "=", 0);
    return this.db
      .updateTable("deliveries")
      .set({ stage: "pending" })
      .where("id", "=", inQueue.select("id").where("stage", "=", "queued").orderBy("id").limit(1))
      .where("slots", ">", atWork)
      .returningAll()
      .executeTakeFirst();
  }

  /** Changes it only if it still is as `expected`, and returns whether it was. */
  async update(id: string, changes: DeliveryChanges, expected: DeliveryChanges = {}): Promise<boolean> {
    const update = this.db.updateTable("deliveries").set(changes);
    return (await update.where((row) => row.and({ ...expected, id })).executeTakeFirst()).numUpdatedRows > 0;
  }

  /** Marks an open question as passed on, and adds the delivery that passes it. */
  escalate(id: string, next: NewDelivery): Promise<void> {
    return this.db.transaction().execute(async (db) => {
      const changes = { answer: "escalated", expires_at: null } as const;
      if (await new DeliveryStore(db).update(id, changes, { answer: "open" })) await insertDeliveries(db, [next]);
    });
  }

  /** Closes a question wherever it was put. False if it had been answered already. */
  async respond(rootId: string, response: string, { relay }: { relay: boolean }): Promise<boolean> {
    const now = Date.now();
    const { numUpdatedRows } = await this.db
      .updateTable("deliveries")
      .set((row) => ({
        answer: "responded",
        response,
        responded_at: now,
        expires_at: null,
        attention_at: null,
        relay_at: relay ? row.case().when("id", "=", rootId).then(row.lit(now)).end() : null,
      }))
      .where("root_id", "=", rootId)
      .where("answer", "!=", "responded")
      .executeTakeFirst();
    return numUpdatedRows > 0;
  }

  /** The session is erased: what it said goes, and what it had yet to do has failed. Returns the queues it was in. */
  async forgetSession(sessionId: string): Promise<string[]> {
    const its = this.db.updateTable("deliveries").where("session_id", "=", sessionId);
    await its.set({ result: null, attention_at: null }).execute();
    const failed = its.set({ stage: "failed", error: "The session was erased.", retry_at: null });
    return (await failed.where("stage", "in", UNFINISHED).returning("queue").execute()).flatMap(
      ({ queue }) => queue ?? [],
    );
  }
}

export async function insertDeliveries(db: Kysely<Tables>, rows: readonly NewDelivery[]): Promise<void> {
  for (const batch of batches(rows)) {
    await db
      .insertInto("deliveries")
      .values(batch.map((row) => ({ attempt: 0, failures: 0, ran_tool: 0, ...row })))
      .execute();
  }
}

/** Part of the commit that mirrors a transcript, so that no crash can part a delivery's stage from its entry. */
export async function noteProgress(
  db: Kysely<Tables>,
  sessionId: string,
  inboxIds: readonly string[],
  calledTool = false,
): Promise<void> {
  for (const [id = "", attempt] of inboxIds.map((inboxId) => inboxId.split("."))) {
    if (attempt === undefined) continue;
    await new DeliveryStore(db).update(
      id,
      { stage: "running", ran_tool: 0, retry_at: null, delivered_at: Date.now() },
      { session_id: sessionId, stage: "pending", attempt: Number(attempt) },
    );
  }
  if (!calledTool) return;
  const running = db.updateTable("deliveries").where((row) => row.and({ session_id: sessionId, stage: "running" }));
  await running.set({ ran_tool: 1 }).execute();
}
