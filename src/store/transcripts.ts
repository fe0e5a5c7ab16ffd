import { randomBytes } from "node:crypto";
import { type Kysely, sql } from "kysely";
import { batches } from "./batches.ts";
import { noteProgress } from "./deliveries.ts";
import { removeFromInbox } from "./inbox.ts";
import { type SessionChanges, updateSession } from "./sessions.ts";
import type { EntryRow, Tables, TranscriptRow } from "./tables.ts";

export interface MirrorStep {
  /** With the counts that hold after this step. */
  transcript: TranscriptRow;
  entries: EntryRow[];
  /** The inbox items that these entries were made from. */
  delivered: string[];
  /** Whether the model asked for a tool in them. */
  calledTool?: boolean;
  session: SessionChanges;
}

export class TranscriptStore {
  constructor(private readonly db: Kysely<Tables>) {}

  get(id: string): Promise<TranscriptRow> {
    return this.db.selectFrom("transcripts").selectAll().where("id", "=", id).executeTakeFirstOrThrow();
  }

  findOrCreate(sessionId: string, file: string): Promise<TranscriptRow> {
    const id = randomBytes(9).toString("base64url");
    return this.db
      .insertInto("transcripts")
      .values({ id, session_id: sessionId, file, mirrored_bytes: 0, mirrored_lines: 0 })
      .onConflict((conflict) => conflict.columns(["session_id", "file"]).doUpdateSet({ file }))
      .returningAll()
      .executeTakeFirstOrThrow();
  }

  /** One commit, so that an item is always in the inbox or in the mirror, and never in both. */
  advance({ transcript, entries, delivered, calledTool, session }: MirrorStep): Promise<void> {
    const { id, session_id, mirrored_bytes, mirrored_lines } = transcript;
    return this.db.transaction().execute(async (db) => {
      for (const batch of batches(entries)) {
        await db
          .insertInto("entries")
          .values(batch)
          .onConflict((conflict) => conflict.doNothing())
          .execute();
      }
      await removeFromInbox(db, session_id, delivered);
      await noteProgress(db, session_id, delivered, calledTool);
      await db.updateTable("transcripts").set({ mirrored_bytes, mirrored_lines }).where("id", "=", id).execute();
      await updateSession(db, session_id, session);
    });
  }

  /** Every line, in the order of the file. */
  lines(id: string): Promise<Pick<EntryRow, "id" | "json">[]> {
    return this.db
      .selectFrom("entries")
      .select(["id", "json"])
      .where("transcript_id", "=", id)
      .orderBy("line")
      .execute();
  }

  async lastEntryId(id: string): Promise<string | null> {
    const entries = this.db.selectFrom("entries").select("id").where("transcript_id", "=", id).where("line", ">", 0);
    return (await entries.orderBy("line", "desc").limit(1).executeTakeFirst())?.id ?? null;
  }

  /** The last `limit` shown entries on the branch that ends at `leafId`, oldest first. */
  async branch(id: string, leafId: string, limit: number): Promise<Pick<EntryRow, "id" | "json">[]> {
    const { rows } = await sql<Pick<EntryRow, "id" | "json">>`
      with recursive branch (id, parent_id, line, shown, found) as (
        select id, parent_id, line, shown, shown from entries where transcript_id = ${id} and id = ${leafId}
        union all
        select e.id, e.parent_id, e.line, e.shown, b.found + e.shown
        from branch b cross join entries e
        where e.transcript_id = ${id} and e.id = b.parent_id and e.line < b.line and b.found < ${limit}
      )
      select e.id, e.json from branch b cross join entries e
      where e.transcript_id = ${id} and e.id = b.id and b.shown = 1
      order by b.line`.execute(this.db);
    return rows;
  }
}
