import { SESSION_STATE_SEAM_KEY, type SessionStateSeam } from "../../kit/session-state.ts";
import type { StateEntry } from "../../protocol/agent.ts";
import { PiWebError } from "../../protocol/errors.ts";
import { formatBytes, LIMITS } from "../../protocol/limits.ts";
import { assertStateKey, FLOOR_KEY, NO_REV, staleRev, toStateJson } from "../../protocol/state-value.ts";
import type { Bridge, BridgeContext } from "./bridge.ts";

/** Holds the session's shared state. Reads and writes are local; the host stores and streams the changes. */
export function stateBridge({ channel, request }: BridgeContext): Bridge {
  const entries = new Map<string, StateEntry>();
  const unsent = new Map<string, StateEntry>();
  let totalBytes = 0;
  let deletedKeys = 0;
  let isOpen = false;

  const sizeOf = (entry?: Omit<StateEntry, "rev">) =>
    entry?.json ? entry.key.length + Buffer.byteLength(entry.json) : 0;
  const isDeleted = (entry?: StateEntry) => !!entry && entry.json === undefined;
  const revOf = (key: string) => entries.get(key)?.rev ?? NO_REV;
  const put = (entry: StateEntry) => {
    totalBytes += sizeOf(entry) - sizeOf(entries.get(entry.key));
    deletedKeys += Number(isDeleted(entry)) - Number(isDeleted(entries.get(entry.key)));
    entries.set(entry.key, entry);
  };
  const send = () => {
    channel.notify("state", { entries: [...unsent.values()] });
    unsent.clear();
    if (deletedKeys <= LIMITS.stateDeletedKeys) return;
    const deleted = [...entries.values()].filter(isDeleted);
    const floor = deleted.reduce((highest, { rev }) => Math.max(highest, rev), 0);
    for (const { key } of deleted) entries.delete(key);
    deletedKeys = 0;
    put({ key: FLOOR_KEY, rev: floor });
    channel.notify("state_pruned", { floor });
  };
  const write = (key: string, json: string | undefined) => {
    const entry = { key, json, rev: revOf(entries.has(key) ? key : FLOOR_KEY) + 1 };
    put(entry);
    if (isOpen && unsent.size === 0) channel.owe(send);
    unsent.set(key, entry);
    return entry.rev;
  };
  const writeWithinLimit = (key: string, json: string | undefined) => {
    if (totalBytes + sizeOf({ key, json }) - sizeOf(entries.get(key)) <= LIMITS.stateTotalBytes)
      return write(key, json);
    const limit = formatBytes(LIMITS.stateTotalBytes);
    throw new PiWebError("PAYLOAD_TOO_LARGE", `Cannot set state "${key}": the session's state would be over ${limit}.`);
  };

  const seam: SessionStateSeam = {
    get(key) {
      const json = entries.get(key)?.json;
      return json === undefined ? undefined : JSON.parse(json);
    },
    set: (key, value) => void writeWithinLimit(key, toStateJson(key, value)),
    delete(key) {
      assertStateKey(key);
      write(key, undefined);
    },
    snapshot: () =>
      Object.fromEntries([...entries.values()].flatMap(({ key, json }) => (json ? [[key, JSON.parse(json)]] : []))),
  };

  for (const entry of request.state) put(entry);
  Object.assign(globalThis, { [SESSION_STATE_SEAM_KEY]: seam });

  return {
    commands: {
      state_write({ key, json, rev }) {
        if (rev !== undefined && rev !== revOf(key)) throw staleRev(key, revOf(key));
        return writeWithinLimit(key, json);
      },
    },
    // Until now the runner being replaced may have gone on writing, so what loading wrote goes on top of that.
    open({ state }) {
      if (state) {
        const written = [...unsent.values()];
        entries.clear();
        totalBytes = deletedKeys = 0;
        for (const entry of state) put(entry);
        for (const { key, json } of written) write(key, json);
      }
      isOpen = true;
      if (unsent.size > 0) channel.owe(send);
    },
  };
}
