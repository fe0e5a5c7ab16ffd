import { randomInt } from "node:crypto";

let last = 0;
let skewMs = 0;

/** Where several hosts make ids, they go by the database's clock. */
export function setClockSkew(ms: number): void {
  skewMs = Math.round(ms);
}

/** Ids sort in the order in which they were made. */
export function newId(prefix: string): string {
  last = Math.max(last + 1, (Date.now() + skewMs) * 1000);
  return `${prefix}_${digits(last, 11)}${digits(randomInt(36 ** 7), 7)}`;
}

/** Sorts after every id made before `time`, and before all others. */
export function firstIdAt(prefix: string, time: number): string {
  return `${prefix}_${digits(Math.max(0, time) * 1000, 11)}`;
}

function digits(number: number, width: number): string {
  return number.toString(36).padStart(width, "0");
}
