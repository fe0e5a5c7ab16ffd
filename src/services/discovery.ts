import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { isOwnAgent } from "../host/assignment.ts";
import type { HostContext } from "../host/context.ts";
import { agentDirOf } from "../host/source/paths.ts";
import { messageOf, PiWebError } from "../protocol/errors.ts";
import type { InstalledPackage } from "../protocol/services.ts";
import { variablesOf } from "../protocol/variables.ts";
import { type Grant, userDir } from "./config.ts";
import { type Declaration, ENTRY, readLoose } from "./declaration.ts";
import { readOverlay } from "./overlay.ts";

const LIST_WITHIN = {
  ms: 30_000,
  error: () => new PiWebError("UPSTREAM_TIMEOUT", "pi did not list its packages in time."),
};

/** Where a service lies. Finding it runs none of its code. */
export interface Found {
  /** The same for as long as it lies there. */
  key: string;
  /** What declares it. */
  file: string;
  dir: string;
  /** Its declaration as the files are now. */
  read(): Declaration;
}

/** The agent's own folder, if it may carry services. */
export function ownDir({ settings }: HostContext): string | undefined {
  return isOwnAgent({ source: settings.source.name }, settings) ? agentDirOf(settings.sourcePath) : undefined;
}

export function serviceFolders(host: HostContext): string[] {
  const own = ownDir(host);
  return [...new Set([...(own ? [join(own, ".pizzapi", "services")] : []), userDir("services")])];
}

/** Those that need no grant: the agent's own, then the user's. */
export function findLocal(host: HostContext, problems: string[]): Found[] {
  const own = ownDir(host);
  const variables = variablesOf(host.settings.env, workingDir(host));
  const loose = serviceFolders(host).flatMap((folder) =>
    (existsSync(`${folder}/`) ? readdirSync(folder).sort() : []).flatMap((name): Found[] => {
      const stats = statSync(join(folder, name), { throwIfNoEntry: false });
      if (/^[._]|^node_modules$/.test(name) || !stats || !(stats.isDirectory() || ENTRY.test(name))) return [];
      const path = realpathSync(join(folder, name));
      return [
        {
          key: path,
          file: path,
          dir: stats.isDirectory() ? path : dirname(path),
          read: () => readLoose(path, variables),
        },
      ];
    }),
  );
  return [...(own ? inPackage(own, problems) : []), ...loose];
}

/** Those of installed packages that have been granted. Only pi knows where packages lie, so a runner is asked. */
export async function findGranted(host: HostContext, grants: readonly Grant[], problems: string[]): Promise<Found[]> {
  if (grants.length === 0) return [];
  const { env, agentDir, launchDir } = host.settings;
  const runner = await host.spares.take({ env, signal: new AbortController().signal, isUrgent: () => false });
  let packages: InstalledPackage[];
  try {
    packages = await runner.call("list_packages", { agentDir, cwd: launchDir }, LIST_WITHIN);
  } finally {
    runner.kill(new PiWebError("RUNNER_CRASHED", "It has done its work."));
  }
  return packages.flatMap(({ identity, scope, dir }) => {
    const granted = grants.filter((grant) => grant.package === identity).flatMap(({ services }) => services);
    return dir && scope === "user" && granted.length > 0 ? inPackage(dir, problems, granted) : [];
  });
}

export function workingDir({ settings }: HostContext): string {
  return settings.cwd ?? agentDirOf(settings.sourcePath);
}

function inPackage(dir: string, problems: string[], granted?: readonly string[]): Found[] {
  const file = join(dir, "package.json");
  const reader = (id: string) => () => {
    const declared = readOverlay(dir).services.find((service) => service.id === id);
    if (!declared)
      throw new PiWebError("AGENT_LOAD_FAILED", `The package no longer declares "${id}" (${file})`, { file });
    return declared;
  };
  try {
    return readOverlay(dir)
      .services.filter(({ id }) => granted?.includes(id) ?? true)
      .map(({ id }) => ({ key: `${file} ${id}`, file, dir, read: reader(id) }));
  } catch (error) {
    problems.push(messageOf(error));
    return [];
  }
}
