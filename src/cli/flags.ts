import { type Command, InvalidArgumentError } from "commander";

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
}

export const AGENT_DIR_OPTION = ["--agent-dir <dir>", "pi's configuration folder (default: ~/.pi/agent)"] as const;

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}

export function withServeFlags(command: Command): Command {
  return command
    .option("--watch", "reload the agent when its files change")
    .option("-p, --port <port>", "port to listen on (default: 3000, or the next free one)", parsePort)
    .option("--host <address>", "address to listen on (default: 127.0.0.1)")
    .option("--cwd <dir>", "working folder of sessions (default: the agent's folder)")
    .option(...AGENT_DIR_OPTION)
    .option("--data-dir <dir>", "where sessions are stored (default: a folder under ~/.pi-web/data)")
    .option("--stub", "use the offline model, which echoes and obeys `call TOOL {json}`")
    .option("--stub-if-no-model", "use the offline model only if pi has no other")
    .option("--trust", "load the .pi resources of a git source")
    .option("--flag <name=value>", "set a flag that an extension registers (repeatable)", addFlag)
    .option("--open", "open the browser (default: on an interactive terminal)")
    .option("--no-open", "do not open the browser")
    .option("--json", "print JSON lines instead of text")
    .option("--max-idle <n>", "idle runners to keep before some sleep", wholeNumber(0), 16)
    .option("--max-runners <n>", "runners at once (default: from the machine's memory)", wholeNumber(1))
    .option("--spares <n>", "runners to keep ready for new sessions and reloads", wholeNumber(0), 2)
    .option("--allow-host <name>", "also answer to this host name, as behind a proxy (repeatable)", addHostName)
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
