import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { PiWebError } from "../protocol/errors.ts";
import type { NewSession } from "../store/sessions.ts";
import type { HostSettings } from "./settings.ts";
import type { Clones } from "./source/clones.ts";
import { agentDirOf } from "./source/paths.ts";
import { existingPath, parseSource } from "./source/source.ts";

export interface SessionOptions {
  /** Without it one is made up. */
  id?: string;
  source?: string;
  cwd?: string;
  model?: string;
  env?: Record<string, string>;
  trust?: boolean;
  /** Its maker will erase it. If this host ends first, the next to find it does. */
  temporary?: boolean;
}

/** The record of the session that is asked for. A git source is fetched first. */
export async function describeSession(
  { id = randomUUID(), source: text, cwd: wantedCwd, model, env = {}, trust, temporary }: SessionOptions,
  settings: HostSettings,
  clones: Clones,
): Promise<NewSession> {
  const baseDir = settings.cwd ?? settings.launchDir;
  const cwd = wantedCwd === undefined ? settings.cwd : workingFolder(resolve(baseDir, wantedCwd));
  const source = text === undefined ? settings.source : parseSource(text, cwd ?? baseDir);
  const path = source.type === "git" ? await clones.update(source) : source.path;
  return {
    ...newSession(source.name, path, cwd),
    id,
    env: JSON.stringify(env),
    trust: trust === undefined ? null : trust ? 1 : 0,
    model: model ?? null,
    temporary: temporary ? 1 : 0,
  };
}

export function newSession(source: string, path: string, cwd: string | undefined): NewSession {
  return { id: randomUUID(), source, path, cwd: cwd ?? agentDirOf(path), env: "{}", trust: null, model: null };
}

export function workingFolder(path: string): string {
  const real = existingPath(path, "working folder");
  if (!statSync(real).isDirectory()) throw new PiWebError("SOURCE_NOT_FOUND", `${real} is not a folder.`);
  return real;
}
