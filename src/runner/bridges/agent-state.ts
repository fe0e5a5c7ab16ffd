import { AGENT_STATE_SEAM_KEY, type AgentStateAccess } from "../../kit/index.ts";
import { PiWebError } from "../../protocol/errors.ts";
import { assertStateKey, NO_REV, toStateJson } from "../../protocol/state-value.ts";
import type { Bridge, BridgeContext } from "./bridge.ts";

/** The state that all sessions of the agent share. The host keeps it, so every call is a round trip. */
export function agentStateBridge({ host, request }: BridgeContext): Bridge {
  const read = async (key: string) => {
    assertStateKey(key);
    const [entry] = await host.ask("agent_state_read", { key });
    return { rev: entry?.rev ?? NO_REV, value: entry?.json === undefined ? undefined : JSON.parse(entry.json) };
  };
  // One at a time, so that only other sessions can make an update start again.
  let updates: Promise<unknown> = Promise.resolve();

  const seam: AgentStateAccess = {
    available: true,
    get: async (key) => (await read(key)).value,
    async set(key, value) {
      await host.ask("agent_state_write", { key, json: toStateJson(key, value) });
    },
    async delete(key) {
      assertStateKey(key);
      await host.ask("agent_state_write", { key });
    },
    update(key, change) {
      const result = updates.then(async () => {
        for (;;) {
          const { rev, value } = await read(key);
          const next = change(value);
          try {
            await host.ask("agent_state_write", { key, json: toStateJson(key, next), rev });
            return next;
          } catch (error) {
            if (!(error instanceof PiWebError && error.code === "STALE_REV")) throw error;
          }
        }
      });
      updates = result.catch(() => {});
      return result;
    },
    async snapshot() {
      const entries = await host.ask("agent_state_read", {});
      return Object.fromEntries(entries.flatMap(({ key, json }) => (json ? [[key, JSON.parse(json)]] : [])));
    },
  };
  if (request.hosted) Object.assign(globalThis, { [AGENT_STATE_SEAM_KEY]: seam });
  return {};
}
