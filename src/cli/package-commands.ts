import type { Command } from "commander";
import { AGENT_DIR_OPTION, examples } from "./flags.ts";
import type { PackageFlags } from "./packages.ts";

const SOURCE = "npm:name, git:host/org/repo, or a folder";
const LOCAL = ["-l, --local", "in this project's .pi/settings.json, where it runs no services"] as const;

/** These load pi, for its package manager. */
const open = async (flags: PackageFlags) => new (await import("./packages.ts")).Packages(flags);

export function addPackageCommands(program: Command): void {
  program
    .command("install")
    .description("install a pi package")
    .argument("<package>", SOURCE)
    .option("--allow-daemon-services", "let its services run (default: ask on a terminal, and otherwise no)")
    .option("--no-allow-daemon-services", "do not let them")
    .option(...LOCAL)
    .option(...AGENT_DIR_OPTION)
    .addHelpText(
      "after",
      examples("pi-web install ~/my-service --allow-daemon-services", "pi-web install npm:@me/pi-tools"),
    )
    .action(async (source: string, flags: PackageFlags) => (await open(flags)).install(source));

  program
    .command("uninstall")
    .description("remove a package and its grants")
    .argument("<package>", SOURCE)
    .option(...LOCAL)
    .option(...AGENT_DIR_OPTION)
    .addHelpText("after", examples("pi-web uninstall npm:@me/pi-tools"))
    .action(async (source: string, flags: PackageFlags) => (await open(flags)).uninstall(source));

  program
    .command("list")
    .description("list the packages and their services")
    .option("-l, --local", "this project's too")
    .option("--json", "print JSON")
    .option(...AGENT_DIR_OPTION)
    .addHelpText("after", examples("pi-web list"))
    .action(async (flags: PackageFlags) => (await open(flags)).list());

  const config = program
    .command("config")
    .description("grant or revoke a package's services")
    .addHelpText("after", examples("pi-web config grant ~/my-service"));
  for (const [name, description] of [
    ["grant", "let a package's services run"],
    ["revoke", "stop a package's services from running"],
  ] as const) {
    config
      .command(name)
      .description(description)
      .argument("<package>", SOURCE)
      .argument("[services...]", "their ids (default: all)")
      .option(...AGENT_DIR_OPTION)
      .addHelpText(
        "after",
        examples(`pi-web config ${name} ~/my-service`, `pi-web config ${name} npm:@me/bridges slack`),
      )
      .action(async (source: string, ids: string[], flags: PackageFlags) => (await open(flags))[name](source, ids));
  }
}
