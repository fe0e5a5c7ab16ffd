import { join } from "node:path";
import { parseEnv } from "node:util";
import { readTextFile } from "./text-file.ts";

export function envFiles(dirs: readonly string[]): string[] {
  return dirs.flatMap((dir) => [join(dir, ".env"), join(dir, ".env.local")]);
}

/** The variables in each folder's `.env` and `.env.local`, as they are now. A later file wins. */
export function readEnvFiles(dirs: readonly string[]): Record<string, string> {
  return Object.assign({}, ...envFiles(dirs).map((file) => parseEnv(readTextFile(file) ?? "")));
}

/** An agent with a shell could use these to reach every other session, and its files. */
export function withoutSecrets(env: Record<string, string>): Record<string, string> {
  const { PI_WEB_TOKEN: _token, PI_WEB_ATTACHMENT_SECRET: _secret, ...rest } = env;
  return rest;
}
