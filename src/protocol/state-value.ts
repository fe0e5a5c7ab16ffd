import { messageOf, PiWebError } from "./errors.ts";
import { toExactJson } from "./json.ts";
import { formatBytes, LIMITS } from "./limits.ts";

/** The `rev` of a key that has never been written. */
export const NO_REV = -1;

/**
 * Deleted keys are remembered for their `rev`, up to a limit. Then they are forgotten, and this entry, which no user
 * can name, holds the highest of their revisions: keys that are new from then on start above it.
 */
export const FLOOR_KEY = "";

export function isStateKey(key: unknown): key is string {
  return (
    typeof key === "string" &&
    key !== "" &&
    key.length <= LIMITS.stateKeyLength &&
    key.isWellFormed() &&
    !key.includes("\0")
  );
}

export const KEY_RULE = `must be text of 1 to ${LIMITS.stateKeyLength} characters`;

export function assertStateKey(key: unknown): void {
  if (!isStateKey(key)) throw new TypeError(`The state key "${String(key).slice(0, 100)}" ${KEY_RULE}.`);
}

/** The JSON to store under `key`, or an error that names the key. */
export function toStateJson(key: string, value: unknown): string {
  assertStateKey(key);
  try {
    const json = toExactJson(value);
    if (json.length * 3 <= LIMITS.stateValueBytes || Buffer.byteLength(json) <= LIMITS.stateValueBytes) return json;
    throw new RangeError(`the value is over ${formatBytes(LIMITS.stateValueBytes)}`);
  } catch (error) {
    throw new TypeError(`Cannot set state "${key}": ${messageOf(error)}.`);
  }
}

export function staleRev(key: string, rev = NO_REV): PiWebError {
  return new PiWebError("STALE_REV", `"${key}" has changed, and is now at rev ${rev}. Read it and try again.`, { rev });
}
