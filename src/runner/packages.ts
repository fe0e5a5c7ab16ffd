import { existsSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import type { DefaultPackageManager } from "@earendil-works/pi-coding-agent";
import type { InstalledPackage } from "../protocol/services.ts";
import { packageIdentity } from "./pi.ts";

/** The packages in pi's settings. */
export function listPackages(manager: DefaultPackageManager): InstalledPackage[] {
  return manager.listConfiguredPackages().map(({ source, scope, installedPath }) => ({
    source,
    scope,
    identity: identityOf(manager, source, scope),
    dir: installedPath && realpathSync(installedPath),
  }));
}

/** Without `scope`, a local path is taken from the working folder. */
export function identityOf(manager: DefaultPackageManager, source: string, scope?: InstalledPackage["scope"]): string {
  return packageIdentity(manager, source, scope).replace(/(?<=^local:).*/, (path) =>
    existsSync(path) ? realpathSync(path) : path,
  );
}

/** Whether a folder's `package.json` seems to have a `pi.pizzapi`, valid or not. */
export function hasOverlay(dir: string): boolean {
  const file = join(dir, "package.json");
  return existsSync(file) && readFileSync(file, "utf8").includes('"pizzapi"');
}
