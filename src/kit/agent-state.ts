import { needsHost, seamOf } from "./seams.ts";

export const AGENT_STATE_SEAM_KEY = "__piWebAgentState__";

/** A write has been stored by the time its promise settles. */
export interface AgentStateAccess {
  /** False outside a hosted session, where every method rejects. */
  readonly available: boolean;
  get<T = unknown>(key: string): Promise<T | undefined>;
  set(key: string, value: unknown): Promise<void>;
  /** Replaces the value with `change(value)`. If another session wrote meanwhile, `change` is called again. */
  update<T>(key: string, change: (value: T | undefined) => T): Promise<T>;
  delete(key: string): Promise<void>;
  snapshot(): Promise<Record<string, unknown>>;
}

/**
 * JSON values by key that all sessions of this agent share.
 *
 * @example
 * const visits = await getAgentState().update<number>("visits", (count = 0) => count + 1);
 */
export function getAgentState(scope: object = globalThis): AgentStateAccess {
  const refuse = needsHost("Agent state");
  const inert = { available: false, get: refuse, set: refuse, update: refuse, delete: refuse, snapshot: refuse };
  return seamOf<AgentStateAccess>(scope, AGENT_STATE_SEAM_KEY) ?? inert;
}
