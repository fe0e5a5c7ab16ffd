import { resolve } from "node:path";
import { createInterface } from "node:readline/promises";
import type { PackageSource } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../protocol/errors.ts";
import type { InstalledPackage } from "../protocol/services.ts";
import { hasOverlay, identityOf, listPackages } from "../runner/packages.ts";
import { pi } from "../runner/pi.ts";
import { readConfig, writeGrants } from "../services/config.ts";
import { readOverlay } from "../services/overlay.ts";
import { commandEnv } from "./locate.ts";

export interface PackageFlags {
  agentDir?: string;
  local?: boolean;
  allowDaemonServices?: boolean;
  json?: boolean;
}

/** pi's packages, and which of their services may run. A running host follows the grants as they change. */
export class Packages {
  readonly #settings;
  readonly #manager;

  constructor(private readonly flags: PackageFlags) {
    const env = commandEnv();
    const agentDir = resolve(flags.agentDir ?? env.PI_WEB_AGENT_DIR ?? env.PI_CODING_AGENT_DIR ?? pi.getAgentDir());
    // A project's settings can name the command that installs packages, so they are read only when asked for.
    this.#settings = pi.SettingsManager.create(process.cwd(), agentDir, { projectTrusted: !!flags.local });
    this.#manager = new pi.DefaultPackageManager({ cwd: process.cwd(), agentDir, settingsManager: this.#settings });
    this.#assertSettings();
    readConfig();
  }

  async install(source: string): Promise<void> {
    const { local, allowDaemonServices } = this.flags;
    const before = listPackages(this.#manager);
    await this.#manager.installAndPersist(source, { local });
    const installed = this.#find(source);
    // In this form pi does not take the whole folder for an extension, and import a service's code or fail.
    const asFiltered = (packages: PackageSource[] = []) =>
      packages.map((one) => (one === installed.source ? { source: one } : one));
    if (installed.identity.startsWith("local:") && hasOverlay(installed.dir ?? "")) {
      if (local) this.#settings.setProjectPackages(asFiltered(this.#settings.getProjectSettings().packages));
      else this.#settings.setPackages(asFiltered(this.#settings.getGlobalSettings().packages));
    }
    await this.#save();
    console.log(`Installed ${installed.identity}`);
    // A grant that outlived an earlier package of this name says nothing of this one.
    if (!local && !before.some(({ identity }) => identity === installed.identity)) this.#setGrant(installed, []);
    const ids = idsIn(installed);
    if (ids.length === 0) return;
    if (local) return console.log("A project's package runs no services. To run them, install it without --local.");
    if (allowDaemonServices === false) this.#setGrant(installed, []);
    const waiting = ids.filter((id) => !grantedTo(installed).includes(id));
    if (waiting.length === 0) return;
    if (
      allowDaemonServices ??
      (await confirm(`Let it run ${waiting.join(", ")} in the background, with all your rights?`))
    )
      this.grant(source, []);
    else console.log(`Not granted: ${waiting.join(", ")}. To run them: pi-web config grant ${source}`);
  }

  async uninstall(source: string): Promise<void> {
    const installed = this.#find(source);
    if (installed.scope === "user") this.#setGrant(installed, []);
    await this.#manager.removeAndPersist(
      installed.identity.startsWith("local:") ? installed.identity.slice("local:".length) : installed.source,
      { local: this.flags.local },
    );
    await this.#save();
    console.log(`Removed ${installed.identity}`);
  }

  list(): void {
    const packages = listPackages(this.#manager).map((installed) => {
      try {
        const granted = grantedTo(installed);
        return { ...installed, services: idsIn(installed).map((id) => ({ id, granted: granted.includes(id) })) };
      } catch (error) {
        return { ...installed, services: [], problem: messageOf(error) };
      }
    });
    if (this.flags.json) console.log(JSON.stringify({ packages }));
    else if (packages.length === 0) console.log("No packages are installed.");
    for (const { identity, scope, dir, services, ...rest } of this.flags.json ? [] : packages) {
      const listed = services.map(({ id, granted }) => (granted ? id : `${id} (not granted)`));
      console.log(`${identity}  ${scope}${dir ? "" : ", not on disk"}  services:[${listed.join(", ")}]`);
      if ("problem" in rest) console.log(`  ${rest.problem}`);
    }
  }

  /** With no ids, all that it declares now. One that a later version adds needs a grant of its own. */
  grant(source: string, ids: readonly string[]): void {
    const installed = this.#find(source);
    const declared = idsIn(installed);
    const unknown = ids.find((id) => !declared.includes(id));
    if (unknown || declared.length === 0)
      throw new Error(`${installed.identity} declares no service${unknown ? ` "${unknown}"` : ""}.`);
    const granted = [...new Set([...grantedTo(installed), ...(ids.length > 0 ? ids : declared)])];
    this.#setGrant(installed, granted);
    console.log(`Granted: ${granted.join(", ")}`);
  }

  revoke(source: string, ids: readonly string[]): void {
    const installed = this.#find(source);
    const granted = grantedTo(installed);
    const unknown = ids.find((id) => !granted.includes(id));
    if (unknown)
      throw new Error(`"${unknown}" is not granted. ${installed.identity} has: ${granted.join(", ") || "none"}.`);
    const revoked = ids.length > 0 ? ids : granted;
    this.#setGrant(
      installed,
      granted.filter((id) => !revoked.includes(id)),
    );
    console.log(`Revoked: ${revoked.join(", ") || "nothing"}`);
  }

  #find(source: string): InstalledPackage {
    const identity = identityOf(this.#manager, source);
    const scope = this.flags.local ? "project" : "user";
    const found = listPackages(this.#manager).find(
      (one) => one.scope === scope && [identity, source].includes(one.identity),
    );
    if (!found)
      throw new Error(`${source} is not installed${this.flags.local ? " in this project" : ""}. See pi-web list.`);
    return found;
  }

  #setGrant({ identity }: InstalledPackage, services: string[]): void {
    const before = readConfig().overlayServiceGrants;
    const kept = before.filter((grant) => grant.package !== identity);
    if (services.length > 0 || kept.length < before.length)
      writeGrants(services.length > 0 ? [...kept, { package: identity, services }] : kept);
  }

  async #save(): Promise<void> {
    await this.#settings.flush();
    this.#assertSettings();
  }

  #assertSettings(): void {
    const [problem] = this.#settings.drainErrors();
    if (problem) throw new Error(`pi's ${problem.scope} settings.json cannot be used: ${problem.error.message}`);
  }
}

function idsIn({ dir }: InstalledPackage): string[] {
  return dir ? readOverlay(dir).services.map(({ id }) => id) : [];
}

function grantedTo({ identity, scope }: InstalledPackage): string[] {
  const grants = scope === "user" ? readConfig().overlayServiceGrants : [];
  return grants.filter((grant) => grant.package === identity).flatMap(({ services }) => services);
}

async function confirm(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) return false;
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const answer = await terminal.question(`${question} [y/N] `).finally(() => terminal.close());
  return /^y(es)?$/i.test(answer.trim());
}
