import type { EventRoute } from "../../protocol/events.ts";
import { comparable, valueAt } from "./filters.ts";

const ANY = "";

/**
 * Finds the routes that might take an event without looking at the others. A route that needs some field to equal
 * some value is filed under that value, so a type can have a route for each of thousands of customers.
 */
export class RouteIndex {
  /** By type, then field, then value. */
  readonly #types = new Map<string, Map<string, Map<string, Set<EventRoute>>>>();

  add(route: EventRoute): void {
    const fields = this.#types.get(route.eventType) ?? new Map();
    this.#types.set(route.eventType, fields);
    for (const [field, value] of placesOf(route)) {
      const values = fields.get(field) ?? new Map();
      fields.set(field, values.set(value, (values.get(value) ?? new Set()).add(route)));
    }
  }

  delete(route: EventRoute): void {
    const fields = this.#types.get(route.eventType);
    for (const [field, value] of placesOf(route)) {
      const values = fields?.get(field);
      values?.get(value)?.delete(route);
      if (values?.get(value)?.size === 0) values.delete(value);
      if (values?.size === 0) fields?.delete(field);
    }
    if (fields?.size === 0) this.#types.delete(route.eventType);
  }

  has(type: string): boolean {
    return this.#types.has(type);
  }

  candidates(type: string, payload: object): EventRoute[] {
    const found = new Set<EventRoute>();
    for (const [field, values] of this.#types.get(type) ?? []) {
      for (const value of field === ANY ? [ANY] : comparable(valueAt(payload, field))) {
        for (const route of values.get(value) ?? []) found.add(route);
      }
    }
    return [...found];
  }
}

function placesOf({ filters = [], filterMode }: EventRoute): [field: string, value: string][] {
  const exact = filters.filter(({ op }) => op !== "contains");
  const needed = filterMode !== "or" ? exact.slice(0, 1) : exact.length === filters.length ? exact : [];
  if (needed.length === 0) return [[ANY, ANY]];
  return needed.flatMap(({ field, value }) => comparable(value).map((text): [string, string] => [field, text]));
}
