import type { Command } from "commander";
import { messageOf } from "../protocol/errors.ts";
import { type CleanUp, runCleanUp } from "./clean-up.ts";
import type { ConnectOptions } from "./connect.ts";
import {
  DATA_DIR_OPTION,
  DATABASE_OPTION,
  examples,
  type HostFlags,
  type Installation,
  parseDatabase,
  withAgentFlags,
} from "./flags.ts";
import type { ListFlags, LogFlags } from "./inspect.ts";
import type { RunFlags } from "./run.ts";

const SOURCE = ["[source]", "the agent (default: the current folder)"] as const;
const JSON_OPTION = ["--json", "print JSON"] as const;

/** Runs a command that may open a host of its own, closes that, and exits once all is printed. */
async function exitAfter<F extends HostFlags>(
  installation: Installation,
  flags: F,
  work: (options: ConnectOptions & { flags: F }) => Promise<unknown>,
) {
  const cleanUp: CleanUp = [];
  const code = await work({ ...installation, flags, cleanUp }).catch((error) => {
    console.error(`pi-web: ${messageOf(error)}`);
    return 1;
  });
  await runCleanUp(cleanUp);
  process.stdout.write("", () => process.exit(typeof code === "number" ? code : 0));
}

export function addAuthorCommands(program: Command, installation: Installation): void {
  program
    .command("init")
    .description("start an agent from an example, with a test and types")
    .argument("[dir]", "a new or empty folder", ".")
    .option("-t, --template <example>", "the example to start from", "hello")
    .addHelpText("after", examples("pi-web init my-agent", "pi-web init digest --template daily-digest"))
    .action(async (dir: string, { template }: { template: string }) =>
      (await import("./init.ts")).init(dir, template, installation.root),
    );

  withAgentFlags(program.command("check"))
    .description("load an agent, and print what it has and what is wrong; exits 1 on an error")
    .argument(...SOURCE)
    .option(...JSON_OPTION)
    .addHelpText("after", examples("pi-web check", "pi-web check ./my-agent --json"))
    .action((source: string | undefined, flags: HostFlags) =>
      exitAfter(installation, flags, async (options) => (await import("./check.ts")).check(source, options)),
    );

  withAgentFlags(program.command("run"))
    .description("send one message, and print the reply; exits 1 if the turn fails, and 2 if it could not start")
    .usage("[options] [source] [prompt]")
    .argument("[first]", "the prompt; or the agent, if it is a path or a prompt follows (default: the current folder)")
    .argument("[prompt]", "what is piped in is added to it; - for that alone")
    .option("-a, --attach <file>", "attach a file (repeatable)", (file: string, earlier: string[] = []) => [
      ...earlier,
      file,
    ])
    .option("-s, --session <id>", "continue this session, or default, instead of starting one")
    .option("-m, --model <provider/id>", "use this model")
    .option("--json", "print { sessionId, text, toolCalls, usage } or { error } at the end")
    .option(...DATA_DIR_OPTION)
    .addHelpText(
      "after",
      examples(
        'pi-web run "What is new?"',
        'git diff | pi-web run ./reviewer "Review this"',
        'pi-web run -a report.pdf --json "Sum it up"',
      ),
    )
    .action((first: string | undefined, prompt: string | undefined, flags: RunFlags) =>
      exitAfter(installation, flags, async (options) => {
        const { run, isSource } = await import("./run.ts");
        return prompt !== undefined || (await isSource(first))
          ? run(first, prompt ?? "", options)
          : run(undefined, first ?? "", options);
      }),
    );
}

export function addHostCommands(program: Command, installation: Installation): void {
  const inspect = () => import("./inspect.ts");
  const namedTokens = () => import("./named-tokens.ts");
  const about = (command: Command) => command.argument(...SOURCE).option(...DATA_DIR_OPTION);

  about(program.command("sessions"))
    .description("list an agent's sessions, most recently updated first")
    .option("-q, --search <text>", "part of a name, preview or id")
    .option("-n, --limit <n>", "at most this many, up to 200", "50")
    .option(...JSON_OPTION)
    .addHelpText("after", examples("pi-web sessions ./my-agent", "pi-web sessions -q invoice --json"))
    .action((source: string | undefined, flags: ListFlags) =>
      exitAfter(installation, flags, async (options) => (await inspect()).listSessions(source, options)),
    );

  about(program.command("logs"))
    .description("print the log of a session or service of the running host")
    .option("-s, --session <id>", "the session", "default")
    .option("--service <id>", "a service instead")
    .option("-f, --follow", "go on printing")
    .option("--level <level>", "the lowest to print: debug, info, warn or error", "debug")
    .option("--json", "print JSON lines")
    .addHelpText("after", examples("pi-web logs ./my-agent --follow", "pi-web logs --service tickets --level warn"))
    .action((source: string | undefined, flags: LogFlags) =>
      exitAfter(installation, flags, async () => (await inspect()).printLogs(source, flags)),
    );

  about(program.command("backup").argument("<dir>", "a new or empty folder"))
    .description("copy an agent's data, while its host runs too; serve the copy with --data-dir")
    .addHelpText("after", examples("pi-web backup /backups/monday ./my-agent"))
    .action(async (dir: string, source: string | undefined, flags: HostFlags) =>
      (await import("./backup.ts")).backUpTo(dir, source, flags),
    );

  about(program.command("copy-to").argument("<database>", "the URL of an empty PostgreSQL database", parseDatabase))
    .description("copy an agent's data folder, whole, into PostgreSQL; its host must be stopped")
    .addHelpText("after", examples("pi-web copy-to postgres://db.example.com/agent ./my-agent"))
    .action((database: string, source: string | undefined, flags: HostFlags) =>
      exitAfter(installation, flags, async (options) => (await import("./copy.ts")).copyTo(database, source, options)),
    );

  const token = program
    .command("token")
    .description("print the host's own token, or manage named ones")
    .argument("[source]", "an agent whose .env may set PI_WEB_TOKEN")
    .addHelpText(
      "after",
      examples("pi-web token", "pi-web token create ana ./my-agent", "pi-web token list", "pi-web token revoke ana"),
    )
    .option(...DATABASE_OPTION)
    .action(async (source: string | undefined, flags: { database?: string }) => {
      const [{ commandEnv, commandSource, databaseIn }, { loadToken }] = await Promise.all([
        import("./locate.ts"),
        import("./token.ts"),
      ]);
      const env = commandEnv(source ? commandSource(source) : undefined);
      const database = env.PI_WEB_TOKEN?.trim() ? undefined : (flags.database ?? databaseIn(env));
      if (database) await (await import("./copy.ts")).printSharedToken(database);
      else console.log(loadToken(env));
    });
  about(token.command("list"))
    .description("list an agent's named tokens")
    .addHelpText("after", examples("pi-web token list", "pi-web token list ./my-agent"))
    .action((source: string | undefined, flags: HostFlags) =>
      exitAfter(installation, flags, async (options) => (await namedTokens()).listTokens(source, options)),
    );
  for (const [verb, action, description] of [
    ["create", "createToken", "make a token for a colleague or a script, and print it this once"],
    ["revoke", "revokeToken", "end a token at once"],
  ] as const) {
    about(token.command(verb).argument("<name>", "shown on what its holder sends"))
      .description(description)
      .addHelpText("after", examples(`pi-web token ${verb} ana`, `pi-web token ${verb} nightly-job ./my-agent`))
      .action((name: string, source: string | undefined, flags: HostFlags) =>
        exitAfter(installation, flags, async (options) => (await namedTokens())[action](name, source, options)),
      );
  }
}
