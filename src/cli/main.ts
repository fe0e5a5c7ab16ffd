import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { messageOf } from "../protocol/errors.ts";
import { keepNextTickFast } from "../protocol/next-tick.ts";
import { addAuthorCommands, addHostCommands } from "./commands.ts";
import { AGENT_DIR_OPTION, examples, type Installation, type ServeFlags, withServeFlags } from "./flags.ts";
import type { LoginFlags } from "./login.ts";
import { addPackageCommands } from "./package-commands.ts";

const EXAMPLES = `
Examples:
  pi-web ./my-agent --watch        serve an agent, and reload it on save
  pi-web ./my-agent --stub         try it with no model or key
  pi-web git:github.com/org/repo   serve an agent from git`;

/** Each command's code is imported when it runs, so that the first runner is already starting by then. */
export async function main(installation: Installation): Promise<void> {
  keepNextTickFast();
  // Losing the terminal, or the reader of a pipe, is no reason to drop sessions.
  for (const output of [process.stdout, process.stderr]) output.on("error", () => {});
  const program = new Command("pi-web").enablePositionalOptions().showHelpAfterError("See pi-web --help.");

  withServeFlags(program)
    .description("Serve a pi agent: a web chat, and an HTTP API.")
    .argument("[source]", "a folder, an entry file or a git source (default: the current folder)")
    .version(manifest.version, "-v, --version")
    .addHelpText("after", EXAMPLES)
    .action(async (source: string | undefined, flags: ServeFlags) => {
      const spares = (await import("./spares.ts")).startSpares(installation, flags);
      const { serve } = await import("./serve.ts");
      process.exit(await serve(source, flags, { spares, webDir: installation.webDir }));
    });

  addAuthorCommands(program, installation);
  addHostCommands(program, installation);

  program
    .command("login")
    .description("sign in to a model provider; running sessions pick the credentials up")
    .argument("[provider]", "such as anthropic or openai")
    .option("--api-key", "enter an API key instead of signing in to an account")
    .option("--no-browser", "print the sign-in address instead of opening it")
    .option(...AGENT_DIR_OPTION)
    .addHelpText("after", examples("pi-web login anthropic", "pi-web login openai --api-key"))
    .action(async (provider: string | undefined, flags: LoginFlags) => {
      process.exitCode = await (await import("./login.ts")).login(provider, flags);
    });

  addPackageCommands(program);

  await program.parseAsync().catch((error) => {
    console.error(`pi-web: ${messageOf(error)}`);
    process.exitCode = 1;
  });
}
