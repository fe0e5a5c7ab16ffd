import { seamOf } from "./seams.ts";

export const SESSION_STATE_SEAM_KEY = "__piWebSessionState__";

/** What the runner puts on `globalThis`. */
export interface SessionStateSeam {
  /** A copy of the value: change it, then `set` it. */
  get<T = unknown>(key: string): T | undefined;
  /** Throws if the value is not JSON, or is too large. */
  set(key: string, value: unknown): void;
  delete(key: string): void;
  snapshot(): Record<string, unknown>;
}

export interface SessionStateAccess extends SessionStateSeam {
  /** False outside a runner, where reads find nothing and writes do nothing. */
  readonly available: boolean;
}

const inert: SessionStateAccess = {
  available: false,
  get: () => undefined,
  set() {},
  delete() {},
  snapshot: () => ({}),
};

/**
 * The session's shared state: JSON values by key, kept across reloads and restarts, and never shown to the model.
 *
 * @example
 * const state = getSessionState();
 * state.set("count", (state.get<number>("count") ?? 0) + 1);
 */
export function getSessionState(scope: object = globalThis): SessionStateAccess {
  const seam = seamOf<SessionStateSeam>(scope, SESSION_STATE_SEAM_KEY);
  if (!seam) return inert;
  return {
    available: true,
    get: (key) => seam.get(key),
    set: (key, value) => seam.set(key, value),
    delete: (key) => seam.delete(key),
    snapshot: () => seam.snapshot(),
  };
}
