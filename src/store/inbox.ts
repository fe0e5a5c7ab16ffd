import type { Kysely } from "kysely";
import type { InboxItem } from "../protocol/agent.ts";
import { batches } from "./batches.ts";
import type { Tables } from "./tables.ts";

export class InboxStore {
  constructor(private readonly db: Kysely<Tables>) {}

  async add(sessionId: string, item: InboxItem): Promise<void> {
    const next = this.db
      .selectFrom("inbox")
      .select((row) => row(row.fn.coalesce(row.fn.max("position"), row.lit(0)), "+", 1).as("next"))
      .where("session_id", "=", sessionId);
    await this.db
      .insertInto("inbox")
      .values({ id: item.id, session_id: sessionId, position: next, item: JSON.stringify(item) })
      .execute();
  }

  /** Oldest first. */
  async list(sessionId: string): Promise<InboxItem[]> {
    const query = this.db.selectFrom("inbox").select("item").where("session_id", "=", sessionId).orderBy("position");
    return (await query.execute()).map(({ item }) => JSON.parse(item));
  }

  remove(sessionId: string, ids: readonly string[]): Promise<void> {
    return removeFromInbox(this.db, sessionId, ids);
  }
}

export async function removeFromInbox(db: Kysely<Tables>, sessionId: string, ids: readonly string[]): Promise<void> {
  for (const batch of batches(ids)) {
    await db.deleteFrom("inbox").where("session_id", "=", sessionId).where("id", "in", batch).execute();
  }
}
