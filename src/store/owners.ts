import { type Kysely, sql } from "kysely";
import type { Tables } from "./tables.ts";

/** Which host has which session, and the rest of what hosts that share PostgreSQL ask of it. */
export class OwnerStore {
  constructor(private readonly db: Kysely<Tables>) {}

  /** Returns whether the session is now under `lease`. */
  async claim(id: string, lease: number): Promise<boolean> {
    const free = this.db.updateTable("sessions").set({ owner: lease }).where("id", "=", id).where("owner", "is", null);
    return (await free.executeTakeFirst()).numUpdatedRows > 0;
  }

  async release(id: string, lease: number): Promise<void> {
    await this.db
      .updateTable("sessions")
      .set({ owner: null })
      .where((row) => row.and({ id, owner: lease }))
      .execute();
  }

  /** Nothing, if there is no such session. */
  ownerOf(id: string): Promise<{ lease: number | null; url: string | null } | undefined> {
    const session = this.db.selectFrom("sessions").leftJoin("hosts", "lease", "owner").select(["lease", "url"]);
    return session.where("id", "=", id).executeTakeFirst();
  }

  /** JSON, of each host but one. */
  async presences(except: number): Promise<string[]> {
    const rows = await this.db.selectFrom("hosts").select("presence").where("lease", "!=", except).execute();
    return rows.flatMap(({ presence }) => presence ?? []);
  }

  async notify(pieces: readonly { channel: string; payload: string }[]): Promise<void> {
    const [channels, payloads] = [pieces.map(({ channel }) => channel), pieces.map(({ payload }) => payload)];
    await sql`select pg_notify(channel, payload) from unnest(${channels}::text[], ${payloads}::text[]) as piece (channel, payload)`.execute(
      this.db,
    );
  }

  exclusive<T>(name: string, work: () => Promise<T>): Promise<T> {
    return this.db.transaction().execute(async (db) => {
      await sql`select pg_advisory_xact_lock(hashtext(${`pi-web ${name}`}))`.execute(db);
      return work();
    });
  }
}
