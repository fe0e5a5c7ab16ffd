import { LIMITS } from "./limits.ts";

/** Whether JSON text nests past the limit. Deep values parse, then overflow the stack when written out again. */
export function isTooDeep(json: string): boolean {
  if (json.length <= LIMITS.jsonDepth) return false;
  let depth = 0;
  let inString = false;
  for (let at = 0; at < json.length; at++) {
    const char = json[at];
    if (inString) {
      if (char === "\\") at++;
      else if (char === '"') inString = false;
    } else if (char === '"') inString = true;
    else if (char === "]" || char === "}") depth--;
    else if ((char === "[" || char === "{") && ++depth > LIMITS.jsonDepth) return true;
  }
  return false;
}

/** Like `JSON.stringify`, but throws on anything that would come back as something else, such as a Map or NaN. */
export function toExactJson(value: unknown): string {
  assertJson(value, "the value", 0);
  return JSON.stringify(value);
}

function assertJson(value: unknown, where: string | number, depth: number): void {
  if (value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value)) return;
  if (depth >= LIMITS.jsonDepth) throw new Error(`the value is circular, or nested over ${LIMITS.jsonDepth} deep`);
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length; at++) assertJson(value[at], at, depth + 1);
  } else if (typeof value === "object" && [Object.prototype, null].includes(Object.getPrototypeOf(value))) {
    // A property set to undefined reads the same once it is gone.
    for (const [key, item] of Object.entries(value)) if (item !== undefined) assertJson(item, key, depth + 1);
  } else {
    const kind = typeof value === "object" ? value.constructor?.name : typeof value;
    const what = value === undefined || typeof value === "number" ? value : `a ${kind}`;
    throw new Error(`${depth === 0 ? where : `item ${JSON.stringify(where)}`} is ${what}, which is not JSON`);
  }
}
