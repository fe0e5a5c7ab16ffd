import { type Command, InvalidArgumentError } from "commander";

/** Where the command's own files are. */
export interface Installation {
  root: string;
  bootstrap: string;
  webDir: string;
}

/** Those that say which host is meant, and how its agent runs. */
export type HostFlags = Pick<ServeFlags, "cwd" | "agentDir" | "dataDir" | "stub" | "trust" | "flag">;

export const DEFAULT_FLAGS = { maxIdle: 16, spares: 2, runnerMemory: 2048 };

export interface ServeFlags {
  port?: number;
  host?: string;
  cwd?: string;
  agentDir?: string;
  dataDir?: string;
  watch?: boolean;
  open?: boolean;
  stub?: boolean;
  stubIfNoModel?: boolean;
  trust?: boolean;
  flag?: Record<string, string>;
  json?: boolean;
  maxIdle: number;
  maxRunners?: number;
  spares: number;
  allowHost?: string[];
  requireToken?: boolean;
  allowOrigin?: string[];
  basePath?: string;
  database?: string;
  advertise?: string;
  runnerMemory: number;
}

export const AGENT_DIR_OPTION = ["--agent-dir <dir>", "pi's configuration folder (default: ~/.pi/agent)"] as const;

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}

export const DATA_DIR_OPTION = [
  "--data-dir <dir>",
  "where sessions are stored (default: a folder under ~/.pi-web/data)",
] as const;

export const DATABASE_OPTION = [
  "--database <url>",
  "keep everything in this PostgreSQL, which several hosts can share",
  parseDatabase,
] as const;

export function withAgentFlags(command: Command): Command {
  return command
    .option("--stub", "use the offline model, which echoes and obeys `call TOOL {json}`")
    .option("--cwd <dir>", "working folder of sessions (default: the agent's folder)")
    .option(...AGENT_DIR_OPTION)
    .option("--trust", "load the .pi resources of a git source")
    .option("--flag <name=value>", "set a flag that an extension registers (repeatable)", addFlag);
}

export function withServeFlags(command: Command): Command {
  return withAgentFlags(command)
    .option("--watch", "reload the agent when its files change")
    .option("-p, --port <port>", "port to listen on (default: 3000, or the next free one)", parsePort)
    .option("--host <address>", "address to listen on (default: 127.0.0.1)")

    .option(...DATA_DIR_OPTION)

    .option("--stub-if-no-model", "use the offline model only if pi has no other")

    .option("--open", "open the browser (default: on an interactive terminal)")
    .option("--no-open", "do not open the browser")
    .option("--json", "print JSON lines instead of text")
    .option("--max-idle <n>", "idle runners to keep before some sleep", wholeNumber(0), DEFAULT_FLAGS.maxIdle)
    .option("--max-runners <n>", "runners at once (default: from the machine's memory)", wholeNumber(1))
    .option("--spares <n>", "runners to keep ready for new sessions and reloads", wholeNumber(0), DEFAULT_FLAGS.spares)
    .option(
      "--runner-memory <MB>",
      "memory past which a runner or service is replaced",
      wholeNumber(128),
      DEFAULT_FLAGS.runnerMemory,
    )
    .option("--allow-host <name>", "also answer to this host name, as behind a proxy (repeatable)", addHostName)
    .option("--allow-origin <url>", "let that site's pages call with a token (repeatable)", addOrigin)
    .option(...DATABASE_OPTION)
    .option(
      "--advertise <url>",
      "where other hosts reach this one (default: from its address and port)",
      (text) => addOrigin(text)[0],
    )
    .option("--base-path <path>", "serve under this path, as behind a proxy", parseBasePath)
    .option("--require-token", "ask local callers of agent routes for the token too");
}

export const parsePort = wholeNumber(0, 65_535);

function wholeNumber(min: number, max = 1_000_000) {
  return (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number from ${min} to ${max}.`);
  };
}

function addFlag(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name = "", value = "true"] = /^([^=]*)(?:=([\s\S]*))?$/.exec(text) ?? [];
  return { ...earlier, [name]: value };
}

function addHostName(text: string, earlier: string[] = []): string[] {
  const name = URL.parse(text.includes("://") ? text : `http://${text}`)?.hostname;
  if (!name || name.includes("*")) throw new InvalidArgumentError("Expected one host name, such as agent.example.com.");
  return [...earlier, name];
}

function addOrigin(text: string, earlier: string[] = []): string[] {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol) || url.host.includes("*"))
    throw new InvalidArgumentError("Expected one site, such as http://localhost:5173.");
  return [...earlier, url.origin];
}

function parseBasePath(text: string): string {
  const path = text.replace(/^\/*/, "/").replace(/\/+$/, "");
  if (!/^(\/\w[\w.~-]*)*$/.test(path)) throw new InvalidArgumentError("Expected a path such as /agent.");
  // A request that a proxy has taken the path off could not be told from one that still has it.
  if (/^\/(api|v1|s|assets|events|services|metrics|needs-you|agent-routes|(\w+-)?panels)$/.test(path))
    throw new InvalidArgumentError(`${path} is one of pi-web's own paths. Choose another.`);
  return path;
}

/** Not commander's own error, which would print the password. */
export function parseDatabase(text: string): string {
  if (!/^postgres(ql)?:\/\//.test(text)) throw new Error("The database must be a URL that starts with postgres://.");
  return text;
}
