import { existsSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import type { SettingsManager } from "@earendil-works/pi-coding-agent";
import type { Logger } from "../kit/index.ts";
import type { Trust } from "../protocol/frames.ts";
import { pi } from "./pi.ts";

/** pi's settings as the user's files have them. Whatever a session changes stays in its memory. */
export function readSettings(cwd: string, agentDir: string, projectTrusted: boolean, log?: Logger): SettingsManager {
  const files = { global: join(agentDir, "settings.json"), project: join(cwd, pi.CONFIG_DIR_NAME, "settings.json") };
  const changed = new Map<string, string>();
  const settings = pi.SettingsManager.fromStorage(
    {
      withLock(scope, update) {
        const stored = () => (existsSync(files[scope]) ? readFileSync(files[scope], "utf8") : undefined);
        const next = update(changed.get(scope) ?? stored());
        if (next !== undefined) changed.set(scope, next);
      },
    },
    { projectTrusted },
  );
  for (const { scope, error } of settings.drainErrors()) log?.warn(`${files[scope]} is ignored: ${error.message}`);
  return settings;
}

/** Whether pi may load the resources in `dir/.pi`. Says so when that leaves something out. */
export function resolveTrust(dir: string, trust: Trust, agentDir: string, log: Logger): boolean {
  const store = new pi.ProjectTrustStore(agentDir);
  if (trust.save) store.set(dir, true);
  const hasResources = pi.hasTrustRequiringProjectResources(dir);
  const saved = hasResources && trust.decision === undefined ? store.getEntry(dir) : null;
  const applies = saved && (trust.inherit || saved.path === realpathSync(dir));
  const trusted = trust.decision ?? (applies ? saved.decision : trust.otherwise);
  if (hasResources && !trusted) {
    log.warn(
      `${dir} is not trusted, so its .pi settings, extensions, skills and prompts are skipped. ` +
        'To load them, create the session with "trust": true or start pi-web with --trust.',
    );
  }
  return trusted;
}
