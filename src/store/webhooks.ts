import type { Kysely } from "kysely";
import type { Webhook } from "../protocol/events.ts";
import type { Tables } from "./tables.ts";

export class WebhookStore {
  constructor(private readonly db: Kysely<Tables>) {}

  async all(): Promise<Webhook[]> {
    const rows = await this.db.selectFrom("webhooks").select("json").orderBy("id").execute();
    return rows.map(({ json }) => JSON.parse(json));
  }

  async get(id: string): Promise<Webhook | undefined> {
    const row = await this.db.selectFrom("webhooks").select("json").where("id", "=", id).executeTakeFirst();
    return row && JSON.parse(row.json);
  }

  async put(webhook: Webhook): Promise<void> {
    const row = { id: webhook.id, json: JSON.stringify(webhook) };
    await this.db
      .insertInto("webhooks")
      .values(row)
      .onConflict((conflict) => conflict.column("id").doUpdateSet(row))
      .execute();
  }

  async delete(id: string): Promise<void> {
    await this.db.deleteFrom("webhooks").where("id", "=", id).execute();
  }
}
