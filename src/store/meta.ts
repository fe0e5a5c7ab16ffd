import type { Kysely } from "kysely";
import type { Tables } from "./tables.ts";

/** Single values that belong to the data folder as a whole. */
export class MetaStore {
  constructor(private readonly db: Kysely<Tables>) {}

  async get(key: string): Promise<string | undefined> {
    return (await this.db.selectFrom("meta").select("value").where("key", "=", key).executeTakeFirst())?.value;
  }

  /** The first value that anyone offered. */
  async getOrSet(key: string, value: string): Promise<string> {
    await this.db
      .insertInto("meta")
      .values({ key, value })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return (await this.get(key)) ?? value;
  }

  async set(key: string, value: string): Promise<void> {
    await this.db
      .insertInto("meta")
      .values({ key, value })
      .onConflict((conflict) => conflict.column("key").doUpdateSet({ value }))
      .execute();
  }
}
