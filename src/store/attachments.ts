import type { Kysely } from "kysely";
import type { AttachmentRow, Tables } from "./tables.ts";

export class AttachmentStore {
  constructor(private readonly db: Kysely<Tables>) {}

  async add(row: AttachmentRow): Promise<void> {
    await this.db.insertInto("attachments").values(row).execute();
  }

  get(id: string): Promise<AttachmentRow | undefined> {
    return this.db.selectFrom("attachments").selectAll().where("id", "=", id).executeTakeFirst();
  }

  /** Oldest first. */
  list(sessionId: string): Promise<AttachmentRow[]> {
    return this.db
      .selectFrom("attachments")
      .selectAll()
      .where("session_id", "=", sessionId)
      .orderBy("created_at")
      .execute();
  }

  async setMeta(id: string, meta: string): Promise<void> {
    await this.db.updateTable("attachments").set({ meta }).where("id", "=", id).execute();
  }
}
