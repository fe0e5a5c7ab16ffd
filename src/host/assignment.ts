import { statSync } from "node:fs";
import { basename } from "node:path";
import { PiWebError } from "../protocol/errors.ts";
import type { Params, Trust } from "../protocol/frames.ts";
import type { SessionRow } from "../store/tables.ts";
import type { HostSettings } from "./settings.ts";
import { findEntry } from "./source/entry.ts";
import { envFiles, readEnvFiles, withoutSecrets } from "./source/env-files.ts";
import { agentDirOf, isInside } from "./source/paths.ts";
import { BUILTIN_SOURCE, existingPath } from "./source/source.ts";

export type Assignment = Omit<Params<"load">, "state" | "trial" | "hosted">;

/** What a runner needs in order to load a session's agent, read from the files as they are now. */
export function assignmentFor(record: SessionRow, settings: HostSettings, warn: (message: string) => void): Assignment {
  const dir = agentDirOf(existingPath(record.path, "source"));
  const cwd = existingPath(record.cwd, "working folder");
  const entry = findEntry(record);
  if (!entry && record.has_entry) throw new PiWebError("AGENT_LOAD_FAILED", `The entry file in ${dir} is gone.`);
  const trust = {
    dir: trustFor(dir, record, settings, settings.sourceTrusted && record.path === settings.sourcePath),
    cwd: trustFor(cwd, record, settings, cwd === settings.cwd),
  };
  // Saved once, for the session that asked.
  trust.dir.save = record.trust === 1 && record.transcript_id === null;

  // A .env can run code, through NODE_OPTIONS for one. That adds nothing to an entry file, which runs regardless.
  const mayRunCode = entry !== undefined || (trust.dir.decision ?? trust.dir.otherwise);
  if (!mayRunCode && dir !== settings.launchDir && envFiles([dir]).some(hasText)) {
    warn(`${basename(dir)} is not trusted, so its .env is skipped. To load it, create the session with "trust": true.`);
  }
  const env = withoutSecrets({
    ...readEnvFiles(mayRunCode ? [settings.launchDir, dir] : [settings.launchDir]),
    ...settings.env,
    ...JSON.parse(record.env),
    PI_WEB_SESSION_ID: record.id,
    PIZZAPI_SESSION_ID: record.id,
  });
  const { agentDir, defaultModel, stub, flags } = settings;
  return { entry, dir, cwd, env, trust, agentDir, defaultModel, stub, flags };
}

/** The local folder that the command names is the user's own application, and needs no grant for what it carries. */
export function isOwnAgent({ source }: Pick<SessionRow, "source">, settings: HostSettings): boolean {
  return source === settings.source.name && settings.source.type === "local" && source !== BUILTIN_SOURCE;
}

function hasText(file: string): boolean {
  const stats = statSync(file, { throwIfNoEntry: false });
  return !!stats?.isFile() && stats.size > 0;
}

function trustFor(dir: string, record: SessionRow, settings: HostSettings, isVouchedFor: boolean): Trust {
  const inherit = !isInside(dir, settings.clonesDir);
  return {
    decision: record.trust === null ? isVouchedFor || undefined : record.trust === 1,
    inherit,
    otherwise: inherit && settings.trustedRoots.some((root) => isInside(dir, root)),
  };
}

export function loadTimeout(ms: number): PiWebError {
  const advice = "Look for top-level code or a session_start hook that never ends, or raise PI_WEB_READY_TIMEOUT_MS.";
  return new PiWebError("AGENT_LOAD_FAILED", `The agent did not start within ${ms} ms. ${advice}`);
}
