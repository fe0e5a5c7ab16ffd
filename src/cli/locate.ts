import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { readEnvFiles } from "../host/source/env-files.ts";
import { agentDirOf } from "../host/source/paths.ts";
import { BUILTIN_SOURCE, existingPath, parseSource, type Source } from "../host/source/source.ts";
import { type HostFlags, parseDatabase } from "./flags.ts";
import { homeDir, loadToken } from "./token.ts";

export type Env = Record<string, string | undefined>;

/** The environment as the command sees it: the real one, over the agent's `.env`, over the current folder's. */
export function commandEnv(source?: Source): Env {
  const dirs = source?.type === "local" ? [process.cwd(), agentDirOf(source.path)] : [process.cwd()];
  return { ...readEnvFiles(dirs), ...process.env };
}

/** Unlike over HTTP, a bare `my-agent` is a path here. */
export function commandSource(argument: string | undefined, cwd = process.cwd()): Source {
  const text = argument ?? commandEnv().PI_WEB_DEFAULT_SOURCE ?? ".";
  if (text === BUILTIN_SOURCE) return parseSource(text, cwd);
  const isNamed = /^(~[\\/]|git:|git@|\w+:\/\/)/.test(text) && !existsSync(text);
  return parseSource(isNamed ? text : resolve(text), process.cwd());
}

/** What a source is, and where its host keeps its data. It fetches nothing. */
export function locate(argument: string | undefined, flags: HostFlags) {
  const wantedCwd = flags.cwd ?? commandEnv().PI_WEB_DEFAULT_CWD;
  const cwd = wantedCwd ? existingPath(resolve(wantedCwd), "working folder") : undefined;
  const source = commandSource(argument, cwd);
  const env = commandEnv(source);
  const identity =
    source.type === "local" && source.name === BUILTIN_SOURCE ? `${source.name} ${source.path}` : source.name;
  const name = `${basename(source.name)
    .replace(/[^\w.-]+/g, "-")
    .slice(0, 60)}-${hash("sha1", identity).slice(0, 8)}`;
  const dataDir = resolve(flags.dataDir ?? (env.PI_WEB_DATA_DIR || join(homeDir(), "data", name)));
  return { cwd, source, env, dataDir, token: loadToken(env) };
}

/** Its error does not repeat it, as it may hold a password. */
export function databaseIn(env: Env): string | undefined {
  return env.PI_WEB_DATABASE?.trim() ? parseDatabase(env.PI_WEB_DATABASE.trim()) : undefined;
}
