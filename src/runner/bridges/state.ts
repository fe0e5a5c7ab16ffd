import { SESSION_STATE_SEAM_KEY, type SessionStateSeam } from "../../kit/session-state.ts";
import type { StateEntry } from "../../protocol/agent.ts";
import { messageOf } from "../../protocol/errors.ts";
import { toExactJson } from "../../protocol/json.ts";
import { formatBytes, LIMITS } from "../../protocol/limits.ts";
import type { Bridge, BridgeContext } from "./bridge.ts";

/** Holds the session's shared state. Reads and writes are local; the host stores and streams the changes. */
export function stateBridge({ channel, request }: BridgeContext): Bridge {
  const entries = new Map<string, StateEntry>();
  const unsent = new Map<string, StateEntry>();
  let totalBytes = 0;
  let isOpen = false;

  const sizeOf = (entry?: StateEntry) => (entry?.json ? entry.key.length + Buffer.byteLength(entry.json) : 0);
  const put = (entry: StateEntry) => {
    totalBytes += sizeOf(entry) - sizeOf(entries.get(entry.key));
    entries.set(entry.key, entry);
  };
  const send = () => {
    channel.notify("state", { entries: [...unsent.values()] });
    unsent.clear();
  };
  const write = (key: string, json: string | undefined) => {
    const entry = { key, json, rev: (entries.get(key)?.rev ?? -1) + 1 };
    put(entry);
    if (isOpen && unsent.size === 0) channel.owe(send);
    unsent.set(key, entry);
  };

  const seam: SessionStateSeam = {
    get(key) {
      const json = entries.get(key)?.json;
      return json === undefined ? undefined : JSON.parse(json);
    },
    set(key, value) {
      try {
        assertKey(key);
        const json = toExactJson(value);
        const bytes = Buffer.byteLength(json);
        if (bytes > LIMITS.stateValueBytes) throw new Error(`the value is over ${formatBytes(LIMITS.stateValueBytes)}`);
        if (totalBytes + bytes - sizeOf(entries.get(key)) > LIMITS.stateTotalBytes) {
          throw new Error(`the session's state would be over ${formatBytes(LIMITS.stateTotalBytes)}`);
        }
        write(key, json);
      } catch (error) {
        throw new TypeError(`Cannot set state "${String(key).slice(0, 100)}": ${messageOf(error)}.`);
      }
    },
    delete(key) {
      assertKey(key);
      write(key, undefined);
    },
    snapshot: () =>
      Object.fromEntries([...entries.values()].flatMap(({ key, json }) => (json ? [[key, JSON.parse(json)]] : []))),
  };

  for (const entry of request.state) put(entry);
  Object.assign(globalThis, { [SESSION_STATE_SEAM_KEY]: seam });

  return {
    // Until now the runner being replaced may have gone on writing, so what loading wrote goes on top of that.
    open({ state }) {
      if (state) {
        const written = [...unsent.values()];
        for (const { key } of written) put({ key, rev: -1 });
        for (const entry of state) put(entry);
        for (const { key, json } of written) write(key, json);
      }
      isOpen = true;
      if (unsent.size > 0) channel.owe(send);
    },
  };
}

function assertKey(key: unknown): void {
  const isValid = typeof key === "string" && key !== "" && key.length <= LIMITS.stateKeyLength;
  if (isValid && key.isWellFormed() && !key.includes("\0")) return;
  throw new TypeError(`a state key must be text of 1 to ${LIMITS.stateKeyLength} characters`);
}
