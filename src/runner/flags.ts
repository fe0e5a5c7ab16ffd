import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Logger } from "../kit/index.ts";
import { messageOf } from "../protocol/errors.ts";

export type FlagValues = Record<string, unknown>;

/** The `flags` of the user's `.pizzapi/config.json`, then those of each trusted folder's. */
export function readConfiguredFlags(trustedDirs: readonly string[], log: Logger): FlagValues {
  const files = [homedir(), ...trustedDirs].map((dir) => join(dir, ".pizzapi", "config.json")).filter(existsSync);
  const flagsIn = (file: string) => {
    try {
      return JSON.parse(new TextDecoder().decode(readFileSync(file)))?.flags;
    } catch (error) {
      log.warn(`${file} is ignored: ${messageOf(error)}`);
    }
  };
  return Object.assign({}, ...files.map(flagsIn));
}

/** pi sets flags only once every factory has run. As a flag's default, a value is there as soon as it is registered. */
export function applyFlags(api: ExtensionAPI, values: FlagValues): void {
  const register = api.registerFlag;
  api.registerFlag = (name, options) => {
    if (!Object.hasOwn(values, name)) return register(name, options);
    const text = typeof values[name] === "object" ? undefined : String(values[name]);
    const value = options.type === "string" ? text : text === "true" || (text === "false" ? false : undefined);
    if (value === undefined)
      throw new Error(`The flag "${name}" takes a ${options.type}, not ${JSON.stringify(values[name])}`);
    register(name, { ...options, default: value } as typeof options);
  };
}
