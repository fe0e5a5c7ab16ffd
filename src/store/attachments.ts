import { createReadStream } from "node:fs";
import type { Kysely } from "kysely";
import { isPostgres } from "./migrations.ts";
import type { AttachmentRow, Tables } from "./tables.ts";

const PIECE_BYTES = 1024 * 1024;

export class AttachmentStore {
  constructor(private readonly db: Kysely<Tables>) {}

  /** Where hosts share the store, it takes the file's bytes too. */
  add(row: AttachmentRow, file: string): Promise<void> {
    return this.db.transaction().execute(async (db) => {
      await db.insertInto("attachments").values(row).execute();
      if (isPostgres(db)) await addBytes(db, row.id, file);
    });
  }

  async *bytes(id: string): AsyncIterable<Buffer> {
    for (let position = 0; ; position++) {
      const piece = this.db
        .selectFrom("attachment_bytes")
        .select("bytes")
        .where((row) => row.and({ attachment_id: id, position }));
      const { bytes } = (await piece.executeTakeFirst()) ?? {};
      if (!bytes) return;
      yield bytes;
    }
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

export async function addBytes(db: Kysely<Tables>, attachment_id: string, file: string): Promise<void> {
  let position = 0;
  for await (const bytes of createReadStream(file, { highWaterMark: PIECE_BYTES }))
    await db.insertInto("attachment_bytes").values({ attachment_id, position: position++, bytes }).execute();
}
