import type { Kysely } from "kysely";
import type { EventRouteRow, Tables } from "./tables.ts";

export class EventRouteStore {
  constructor(private readonly db: Kysely<Tables>) {}

  all(): Promise<EventRouteRow[]> {
    return this.db.selectFrom("event_routes").selectAll().execute();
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

  async delete(id: string): Promise<void> {
    await this.db.deleteFrom("event_routes").where("id", "=", id).execute();
  }
}
