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

/** With these an agent that has a shell could reach every other session and its files, or speak as the host. */
const SECRETS = [
  "PI_WEB_TOKEN",
  "PI_WEB_ATTACHMENT_SECRET",
  "PI_WEB_DATABASE",
  "PI_WEB_NOTIFY_URL",
  "PI_WEB_NOTIFY_SECRET",
];

export function withoutSecrets(env: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !SECRETS.includes(name)));
}
