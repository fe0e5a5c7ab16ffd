import { type Kysely, sql } from "kysely";
import { isPostgres } from "./migrations.ts";
import type { SessionRow, Tables } from "./tables.ts";

/** With more matches than this, reading the newest sessions fills a page sooner than sorting the matches would. */
const FEW_MATCHES = 200;

export type NewSession = Pick<SessionRow, "id" | "source" | "path" | "cwd" | "env" | "trust" | "model"> &
  Partial<Pick<SessionRow, "thinking_level" | "parent_id" | "auto_close" | "preview" | "temporary">>;
export type SessionChanges = Partial<Omit<SessionRow, "id" | "created_at">>;

export interface SessionQuery {
  limit: number;
  /** Part of a name, preview or id, in any case. */
  text?: string;
  parent?: string;
  after?: Pick<SessionRow, "updated_at" | "id">;
}

export class SessionStore {
  constructor(private readonly db: Kysely<Tables>) {}

  async create(session: NewSession): Promise<void> {
    await insertSession(this.db, session);
  }

  get(id: string): Promise<SessionRow | undefined> {
    return this.db.selectFrom("sessions").selectAll().where("id", "=", id).executeTakeFirst();
  }

  async update(id: string, changes: SessionChanges): Promise<void> {
    await updateSession(this.db, id, changes);
  }

  /** Removes the session with its transcripts, inbox, state and the records of its attachments. */
  async delete(id: string): Promise<void> {
    await this.db.deleteFrom("sessions").where("id", "=", id).execute();
  }

  /** Most recently updated first. */
  async list({ limit, text, parent, after }: SessionQuery): Promise<SessionRow[]> {
    let query = this.db.selectFrom("sessions").selectAll().orderBy("updated_at", "desc").orderBy("id", "desc");
    if (text) {
      const pattern = `%${text.toLowerCase().replace(/[!%_]/g, "!$&")}%`;
      const ids = await this.#fewWith(text.toLowerCase());
      query = ids
        ? query.where(sql<boolean>`id in (select value from json_each(${JSON.stringify(ids)}))`)
        : query.where(sql<boolean>`search like ${pattern} escape '!'`);
    }
    if (parent) query = query.where("parent_id", "=", parent);
    if (after) query = query.where(sql<boolean>`(updated_at, id) < (${after.updated_at}, ${after.id})`);
    return query.limit(limit).execute();
  }

  /** From SQLite's index of every three characters. Nothing if that cannot say, or there are many. */
  async #fewWith(text: string): Promise<string[] | undefined> {
    if (isPostgres(this.db) || !/^[^\0]{3,}$/u.test(text)) return;
    const phrase = `"${text.replaceAll('"', '""')}"`;
    const matches = sql<{ id: string }>`select id from session_search(${phrase}) limit ${FEW_MATCHES}`;
    const { rows } = await matches.execute(this.db);
    return rows.length < FEW_MATCHES ? rows.map(({ id }) => id) : undefined;
  }

  /** The temporary sessions with no host that were made by `time`. */
  async temporary(time: number): Promise<string[]> {
    const all = this.db
      .selectFrom("sessions")
      .select("id")
      .where("temporary", "=", sql.lit(1 as const));
    return (await all.where("owner", "is", null).where("created_at", "<=", time).execute()).map(({ id }) => id);
  }

  /** The sessions with no host that were left in mid-turn, or with messages still to deliver. */
  async unfinished(): Promise<string[]> {
    const rows = await this.db
      .selectFrom("sessions")
      .select("id")
      .where("owner", "is", null)
      .where(
        "id",
        "in",
        this.db
          .selectFrom("sessions")
          .select("id")
          .where("turn", "=", sql.lit("running" as const))
          .union(this.db.selectFrom("inbox").select("session_id as id")),
      )
      .execute();
    return rows.map(({ id }) => id);
  }
}

/** The changes that give a session a name or preview, and keep it findable by both. */
export function titled({ id, name, preview }: Pick<SessionRow, "id" | "name" | "preview">): SessionChanges {
  return { name, preview, search: [id, name, preview].join("\n").toLowerCase() };
}

export async function insertSession(db: Kysely<Tables>, session: NewSession): Promise<void> {
  const now = Date.now();
  await db
    .insertInto("sessions")
    .values({
      auto_close: 0,
      temporary: 0,
      ...session,
      search: [session.id, session.preview].join("\n").toLowerCase(),
      has_entry: 0,
      has_work_dir: 0,
      stopped: 0,
      turn: "none",
      created_at: now,
      updated_at: now,
    })
    .execute();
}

export async function updateSession(db: Kysely<Tables>, id: string, changes: SessionChanges): Promise<void> {
  await db.updateTable("sessions").set(changes).where("id", "=", id).execute();
}
