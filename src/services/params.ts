import { isDeepStrictEqual } from "node:util";
import { passes, valueAt } from "../events/routes/filters.ts";
import type { Filter, TriggerDef } from "../protocol/events.ts";
import { invalid } from "../protocol/validate.ts";

type Params = Record<string, unknown>;
type Declared = NonNullable<TriggerDef["params"]>[number];

/** A subscriber's params, checked against those that the type declares, and with their defaults. */
export function checkParams({ type, params: declared = [] }: TriggerDef, given: Params = {}): Params {
  const names = declared.map(({ name }) => name);
  const unknown = Object.keys(given).find((name) => !names.includes(name));
  if (declared.length === 0) return given;
  if (unknown) throw invalid(`params.${unknown}`, `${type} takes only ${names.join(", ")}`);
  return Object.fromEntries(
    declared.flatMap((param) => {
      const value = valueAt(given, param.name) ?? param.default;
      const isAbsent = value === undefined || (param.multiselect && isDeepStrictEqual(value, []));
      if (isAbsent && param.required) throw invalid(`params.${param.name}`, "is required");
      if (isAbsent) return [];
      const isList = param.multiselect && param.enum;
      return [[param.name, isList ? [value].flat().map((one) => checkValue(param, one)) : checkValue(param, value)]];
    }),
  );
}

/** Whether a payload has every param's value. One that was left out matches anything. */
export function matchesParams({ params: declared = [] }: TriggerDef, params: Params, payload: object): boolean {
  return Object.entries(params).every(([name, value]) => {
    const found = valueAt(payload, name);
    // JSON is for the service to read, and filters only where the payload gives it back.
    if (declared.some((param) => param.name === name && param.type === "json"))
      return found === undefined || isDeepStrictEqual(found, value);
    const isSubstring = /.Contains$/.test(name) && found === undefined;
    const field = isSubstring ? name.slice(0, -"Contains".length) : name;
    return passes({ field, value: value as Filter["value"], op: isSubstring ? "contains" : "eq" }, payload);
  });
}

/** Models and forms send numbers and booleans as text. */
function checkValue({ name, type, enum: allowed }: Declared, given: unknown): unknown {
  if (type === "json") return given;
  const text = typeof given === "object" ? "" : String(given);
  const value = {
    string: text,
    number: text.trim() ? Number(text) : Number.NaN,
    boolean: { true: true, false: false }[text],
  }[type];
  if (typeof given === "object" || value === undefined || Number.isNaN(value))
    throw invalid(`params.${name}`, `must be a ${type}`);
  if (allowed && !allowed.some((one) => String(one) === String(value)))
    throw invalid(`params.${name}`, `must be one of ${allowed.join(", ")}`);
  return value;
}
