import type { Kysely } from "kysely";
import type { Tables, TokenRow } from "./tables.ts";

export class TokenStore {
  constructor(private readonly db: Kysely<Tables>) {}

  all(): Promise<TokenRow[]> {
    return this.db.selectFrom("tokens").selectAll().orderBy("name").execute();
  }

  /** False if the name is taken. */
  async add(row: TokenRow): Promise<boolean> {
    return !!(await this.db
      .insertInto("tokens")
      .values(row)
      .onConflict((conflict) => conflict.doNothing())
      .returning("name")
      .executeTakeFirst());
  }

  async delete(name: string): Promise<boolean> {
    return !!(await this.db.deleteFrom("tokens").where("name", "=", name).returning("name").executeTakeFirst());
  }
}
