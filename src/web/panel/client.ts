// What a panel imports as "./pi-web.js". Its frame has no origin and no cookie, so the app makes each call for it.
import { SURFACE_KEY_PREFIX } from "../../protocol/constants.ts";
import type { PanelCall, ToPanel } from "./messages.ts";

type Listener = (value: unknown, rev: number) => void;

const entries = new Map<string, { value: unknown; rev: number }>();
const watchers = new Set<{ key: string; listener: Listener }>();
const waiting = new Map<number, PromiseWithResolvers<unknown>>();
let lastId = 0;

addEventListener("message", ({ source, data }: MessageEvent<ToPanel>) => {
  if (source !== parent) return;
  if ("changes" in data) {
    for (const [key, entry] of data.changes) {
      if (entry) entries.set(key, entry);
      else entries.delete(key);
      for (const watcher of watchers) if (watcher.key === key) watcher.listener(entry?.value, entry?.rev ?? -1);
    }
  } else {
    if (data.error) waiting.get(data.id)?.reject(Object.assign(new Error(data.error.message), data.error));
    else waiting.get(data.id)?.resolve(data.result);
    waiting.delete(data.id);
  }
});

function ask(call: PanelCall): Promise<unknown> {
  const answer = Promise.withResolvers();
  waiting.set(++lastId, answer);
  parent.postMessage({ id: lastId, ...call }, location.origin);
  return answer.promise;
}

await ask({ call: "watch" });

export const state = {
  get: (key: string) => entries.get(key)?.value,
  set: (key: string, value: unknown, options?: { rev?: number }) =>
    ask({ call: "state", key, value, rev: options?.rev }),
  delete: (key: string) => ask({ call: "state", key, op: "delete" }),
  /** Calls `listener` now and at each change, until the returned function is called. */
  subscribe(key: string, listener: Listener): () => void {
    const watcher = { key, listener };
    watchers.add(watcher);
    listener(entries.get(key)?.value, entries.get(key)?.rev ?? -1);
    return () => watchers.delete(watcher);
  },
};

export function surface(domain: string) {
  return {
    get: () => state.get(SURFACE_KEY_PREFIX + domain),
    subscribe: (listener: Listener) => state.subscribe(SURFACE_KEY_PREFIX + domain, listener),
    run: (action: string, args?: unknown) => ask({ call: "surface", domain, action, args }),
  };
}

/** With a `body` it is a POST. */
export function route(name: string, options?: { query?: Record<string, string>; body?: unknown }): Promise<unknown> {
  return ask({ call: "route", name, query: options?.query, body: options?.body });
}
