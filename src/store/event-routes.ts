import type { Kysely } from "kysely";
import type { EventRouteRow, Tables } from "./tables.ts";

/** Far more than any host lags behind by. */
const CHANGES_KEPT = 10_000;

export class EventRouteStore {
  constructor(private readonly db: Kysely<Tables>) {}

  /** Those that have changed after `version`, in the order in which they did. */
  since(version: number): Promise<EventRouteRow[]> {
    return this.db.selectFrom("event_routes").selectAll().where("version", ">", version).orderBy("version").execute();
  }

  /** The schedules that are next, earliest first. */
  upcoming(limit: number): Promise<Pick<EventRouteRow, "id" | "next_at">[]> {
    const routes = this.db.selectFrom("event_routes").select(["id", "next_at"]);
    return routes.where("next_at", "is not", null).orderBy("next_at").limit(limit).execute();
  }

  async put(row: EventRouteRow): Promise<void> {
    await this.db
      .insertInto("event_routes")
      .values(row)
      .onConflict((conflict) => conflict.column("id").doUpdateSet(row))
      .execute();
  }

  async forgetDeleted(): Promise<void> {
    const seenByAll = this.db
      .selectFrom("event_routes")
      .select((row) => row(row.fn.max("version"), "-", CHANGES_KEPT).as("version"));
    await this.db.deleteFrom("event_routes").where("json", "=", "").where("version", "<", seenByAll).execute();
  }
}
