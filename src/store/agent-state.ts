import type { Kysely } from "kysely";
import type { StateEntry } from "../protocol/agent.ts";
import { NO_REV } from "../protocol/state-value.ts";
import type { Tables } from "./tables.ts";

export class AgentStateStore {
  constructor(private readonly db: Kysely<Tables>) {}

  /** One key's entry if there is one, or with no key all of them. */
  async read(agent: string, key?: string): Promise<StateEntry[]> {
    const all = this.db.selectFrom("agent_state").select(["key", "rev", "json"]).where("agent", "=", agent);
    const rows = await (key === undefined ? all : all.where("key", "=", key)).execute();
    return rows.map((row) => ({ ...row, json: row.json ?? undefined }));
  }

  /** Returns the key's new `rev`, or nothing if it no longer has the expected one. One statement, so no lock. */
  async write(agent: string, key: string, json: string | null, expected?: number): Promise<number | undefined> {
    if (expected !== undefined && expected !== NO_REV) {
      const update = this.db.updateTable("agent_state").set({ json, rev: expected + 1 });
      return (
        await update
          .where((row) => row.and({ agent, key, rev: expected }))
          .returning("rev")
          .executeTakeFirst()
      )?.rev;
    }
    const written = await this.db
      .insertInto("agent_state")
      .values({ agent, key, json, rev: 0 })
      .onConflict((conflict) => {
        const target = conflict.columns(["agent", "key"]);
        return expected === NO_REV
          ? target.doNothing()
          : target.doUpdateSet((row) => ({ json, rev: row("agent_state.rev", "+", 1) }));
      })
      .returning("rev")
      .executeTakeFirst();
    return written?.rev;
  }
}
