import { existsSync, mkdirSync, realpathSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import * as z from "zod";
import { readJsonFile } from "./files.ts";

const Config = z.looseObject({
  overlayServiceGrants: z.array(z.looseObject({ package: z.string(), services: z.array(z.string()) })).default([]),
  disabledRunnerServices: z.array(z.string()).optional(),
});

export type Grant = z.infer<typeof Config>["overlayServiceGrants"][number];

export function userDir(...parts: string[]): string {
  return join(homedir(), ".pizzapi", ...parts);
}

export function readConfig(): z.infer<typeof Config> {
  const file = userDir("config.json");
  return existsSync(file) ? readJsonFile(file, Config) : Config.parse({});
}

/** Leaves the rest of the file as it is, which may hold keys, and may be a link into the user's dotfiles. */
export function writeGrants(grants: readonly Grant[]): void {
  const link = userDir("config.json");
  const file = existsSync(link) ? realpathSync(link) : link;
  const rest = existsSync(file) ? readJsonFile(file, z.looseObject({})) : {};
  const draft = `${file}.${process.pid}`;
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(draft, `${JSON.stringify({ ...rest, overlayServiceGrants: grants }, null, 2)}\n`, { mode: 0o600 });
  renameSync(draft, file);
}
