import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Logger } from "../kit/index.ts";
import { messageOf } from "../protocol/errors.ts";

export const CONFIG_DIR = ".pizzapi";

/** A `config.json`, of which each reader checks its own part. */
export type UserConfig = Record<string, unknown>;

/** The user's `.pizzapi/config.json`, then that of each trusted folder. A later one outranks an earlier. */
export function readConfigs(trustedDirs: readonly string[], log: Logger): { user: UserConfig; all: UserConfig[] } {
  const all = [...new Set([homedir(), ...trustedDirs])].map((dir) => {
    const file = join(dir, CONFIG_DIR, "config.json");
    try {
      return existsSync(file) ? Object(JSON.parse(new TextDecoder().decode(readFileSync(file)).trim() || "{}")) : {};
    } catch (error) {
      log.warn(`${file} is ignored: ${messageOf(error)}`);
      return {};
    }
  });
  return { user: all[0], all };
}
