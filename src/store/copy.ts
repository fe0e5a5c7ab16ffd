import type { Kysely } from "kysely";
import { addBytes } from "./attachments.ts";
import type { AttachmentRow, Tables } from "./tables.ts";

/** Each after those that it refers to. */
export const TABLES = [
  "meta",
  "tokens",
  "agent_state",
  "sessions",
  "transcripts",
  "entries",
  "inbox",
  "state",
  "attachments",
  "event_routes",
  "webhooks",
  "events",
  "deliveries",
] as const satisfies (keyof Tables)[];

const ROWS_AT_ONCE = 200;

/** Copies all of a SQLite store into an empty PostgreSQL one, in one transaction. Returns how many rows each table had. */
export function copyStore(from: Kysely<Tables>, to: Kysely<Tables>, fileOf: (attachment: AttachmentRow) => string) {
  return to.transaction().execute(async (db) => {
    const counts: Record<string, number> = {};
    for (const table of [...TABLES, "hosts"] as const) {
      if (await db.selectFrom(table).selectAll().limit(1).executeTakeFirst())
        throw new Error("That database is in use already. Name an empty one.");
    }
    for (const table of TABLES) {
      const rows: object[] = [];
      const flush = async () => {
        counts[table] = (counts[table] ?? 0) + rows.length;
        if (rows.length > 0)
          await db
            .insertInto(table)
            .values(rows.splice(0) as never)
            .execute();
      };
      for await (const row of from.selectFrom(table).selectAll().stream())
        if (rows.push(row) === ROWS_AT_ONCE) await flush();
      await flush();
    }
    for (const row of await from.selectFrom("attachments").selectAll().execute())
      await addBytes(db, row.id, fileOf(row));
    return counts;
  });
}
