import type { DatabaseSync } from "node:sqlite";

/** Apart from the dialect, since a command that only looks for its host has no need of Kysely. */
export function openDatabase(file: string): DatabaseSync {
  return new (process.getBuiltinModule("node:sqlite").DatabaseSync)(file);
}
