import type { EventRoute, Filter } from "../../protocol/events.ts";

/** The value at a dotted path. A key with dots in it wins, and a path through a list gives each item's value. */
export function valueAt(value: unknown, path: string): unknown {
  if (typeof value !== "object" || value === null) return undefined;
  const own = (key: string) => (Object.hasOwn(value, key) ? (value as Record<string, unknown>)[key] : undefined);
  if (own(path) !== undefined) return own(path);
  const [key = "", ...rest] = path.split(".");
  if (Array.isArray(value) && own(key) === undefined) {
    const found = value.flatMap((item) => valueAt(item, path) ?? []);
    return found.length > 0 ? found : undefined;
  }
  return rest.length > 0 ? valueAt(own(key), rest.join(".")) : undefined;
}

/** What a filter compares, so that 42 equals "42": the value as text, or a list's members. */
export function comparable(value: unknown, caseSensitive = false): string[] {
  const texts = [value]
    .flat()
    .flatMap((one) => (one === undefined || typeof one === "object" ? [] : String(one).normalize()));
  return caseSensitive ? texts : texts.map((text) => text.toLowerCase());
}

export function passes({ field, value, op, caseSensitive }: Filter, payload: object): boolean {
  const found = valueAt(payload, field);
  const wanted = comparable(value, caseSensitive);
  if (op !== "contains") return comparable(found, caseSensitive).some((text) => wanted.includes(text));
  const texts = comparable(
    [found].flat().filter((one) => typeof one === "string"),
    caseSensitive,
  );
  return texts.some((text) => wanted.some((part) => text.includes(part)));
}

export function passesAll({ filters = [], filterMode }: EventRoute, payload: object): boolean {
  return filters.length === 0 || filters[filterMode === "or" ? "some" : "every"]((filter) => passes(filter, payload));
}
