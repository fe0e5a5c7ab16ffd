import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { BridgeContext } from "../bridges/bridge.ts";
import type { Folders } from "../extensions.ts";
import { CONFIG_DIR, type readConfigs } from "../user-config.ts";

const ENTRIES = ["index.ts", "index.js", "index.mts", "index.mjs"];

/** The entry file of each provider that may load, in the order in which they claim ids. */
export function findProviders(
  { request, agent, log }: BridgeContext,
  { dir, dirTrusted, cwd, cwdTrusted }: Folders,
  configs: ReturnType<typeof readConfigs>,
): string[] {
  const { allowExtensions } = agent.definition;
  const own = request.hosted?.isOwnAgent && dirTrusted ? dir : undefined;
  const isAllowed = (folder: string) => {
    if (folder === homedir() || folder === own) return true;
    const [isTrusted, { decision, inherit }] =
      folder === dir ? [dirTrusted, request.trust.dir] : [cwdTrusted, request.trust.cwd];
    // The user's own setting opens any project but a clone, and one that they have refused.
    if (configs.user.allowProjectProviders === true && inherit && decision !== false) return true;
    return isTrusted && configs.all.some(({ allowProjectProviders }) => allowProjectProviders === true);
  };

  return [...new Set([homedir(), dir, cwd])].flatMap((folder) => {
    const home = join(folder, CONFIG_DIR, "providers");
    if (!existsSync(`${home}/`)) return [];
    if (!isAllowed(folder)) {
      log.warn(
        `The providers in ${home} are skipped. To load them, trust the folder and set "allowProjectProviders": true in config.json.`,
      );
      return [];
    }
    return readdirSync(home)
      .sort()
      .filter((name) => !/^[._]/.test(name) && (folder === own || !allowExtensions || allowExtensions.includes(name)))
      .flatMap((name) => ENTRIES.map((entry) => join(home, name, entry)).find(existsSync) ?? []);
  });
}
