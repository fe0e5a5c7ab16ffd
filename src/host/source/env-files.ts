import { delimiter, dirname, join, resolve } from "node:path";
import { parseEnv } from "node:util";
import { readTextFile } from "./text-file.ts";

export function envFiles(dirs: readonly string[]): string[] {
  return dirs.flatMap((dir) => [join(dir, ".env"), join(dir, ".env.local")]);
}

/** The variables in each folder's `.env` and `.env.local`, as they are now. A later file wins. */
export function readEnvFiles(dirs: readonly string[]): Record<string, string> {
  const read = (file: string) => parseEnv((readTextFile(file) ?? "").replace(/\r\n?/g, "\n"));
  return Object.assign({}, ...envFiles(dirs).map((file) => withPathsFrom(dirname(file), read(file))));
}

/** The variables that hold a path, or with a separator a list of them. */
const PATHS: Record<string, string | undefined> = {
  PI_WEB_DATA_DIR: undefined,
  PI_WEB_WORKSPACES: undefined,
  PI_WEB_AGENT_DIR: undefined,
  PI_CODING_AGENT_DIR: undefined,
  PIZZAPI_ROUTES_FILE: undefined,
  PI_WEB_TRUSTED_ROOTS: delimiter,
  PI_RUNNER_HOT_RELOAD_PATHS: ",",
};

/** The same variables, with each relative path taken from `dir`. */
export function withPathsFrom(dir: string, env: NodeJS.Dict<string>): NodeJS.Dict<string> {
  const whole = (path: string) => (path === "" || path.startsWith("~") ? path : resolve(dir, path));
  const paths = Object.entries(PATHS).flatMap(([name, separator]) => {
    const value = env[name];
    if (!value) return [];
    return [[name, (separator ? value.split(separator) : [value]).map((path) => whole(path.trim())).join(separator)]];
  });
  return { ...env, ...Object.fromEntries(paths) };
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
