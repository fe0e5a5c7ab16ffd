import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { messageOf, PiWebError } from "../protocol/errors.ts";
import { decodeFile } from "../protocol/utf8.ts";

export const CONFIG_DIR = ".pizzapi";

/** A `config.json`, of which each reader checks its own part. */
export type UserConfig = Record<string, unknown>;

/** The user's `.pizzapi/config.json`, then that of each trusted folder. A later one outranks an earlier. */
export function readConfigs(trustedDirs: readonly string[]): { user: UserConfig; all: UserConfig[] } {
  const all = [...new Set([homedir(), ...trustedDirs])].map((dir) => readConfig(join(dir, CONFIG_DIR, "config.json")));
  return { user: all[0] ?? {}, all };
}

/** One that is broken fails the load, since it may be what sets a guard's flag or turns a provider off. */
function readConfig(file: string): UserConfig {
  const text = existsSync(file) ? decodeFile(readFileSync(file), file) : "";
  try {
    return Object(JSON.parse(text.trim() || "{}"));
  } catch (error) {
    const message = `${file} must be JSON, with no comments or trailing commas: ${messageOf(error)}`;
    throw new PiWebError("AGENT_LOAD_FAILED", message, { file });
  }
}
