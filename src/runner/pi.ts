// Every reach into what pi does not export is in this file, and pinned by test/runner/pi-contract.test.ts.
import { readdirSync, readFileSync } from "node:fs";
import type * as Ai from "@earendil-works/pi-ai/compat";
import type * as Sdk from "@earendil-works/pi-coding-agent";
import type { Type } from "typebox";

// The bundle is not in pi's export map, but loads in half the time and memory of the entry that is.
const bundle = new URL("bundle/", import.meta.resolve("@earendil-works/pi-coding-agent"));
const chunkNames = readdirSync(new URL("chunks/", bundle));

export const pi: typeof Sdk = await import(new URL("index.js", bundle).href);

/** pi's packages and typebox by import name, as pi's extensions see them. */
export const piModules: Record<string, object> = (await import(chunkUrl("virtual-modules-"))).VIRTUAL_MODULES;

export const ai = piModules["@earendil-works/pi-ai"] as typeof Ai & { Type: typeof Type };

/** Those that pi builds in, all of which work on files. */
export const PI_TOOLS = ["read", "bash", "powershell", "grep", "find", "ls", "edit", "write"];

/** The module from which pi's extension loader takes `createJiti`. */
export const jitiLoaderUrl = chunkUrl("jiti-static-loader-");

const cli: { configureHttpDispatcher(idleTimeoutMs: number): void } = await chunkWith(
  "configureHttpDispatcher",
  "rpc-entry.js",
);

type LoadedMcpConfig = ReturnType<NonNullable<Sdk.McpExtensionOptions["loadConfig"]>>;
export const loadMcpConfig: (options: { agentDir: string; cwd: string; projectTrusted: boolean }) => LoadedMcpConfig = (
  await chunkWith("ModelRuntime", "index.js")
).loadMcpConfig;

export const PRELOADED_APIS = ["anthropic-messages", "google-generative-ai", "openai-completions", "openai-responses"];

/** pi imports the client of a model's API for its first request. This does so ahead of it, for the common APIs. */
export async function preloadApi(api = ""): Promise<object | undefined> {
  return PRELOADED_APIS.includes(api) ? import(chunkUrl(`${api}-`)) : undefined;
}

/** What is the same for all versions of a package. */
export function packageIdentity(manager: Sdk.DefaultPackageManager, source: string, scope?: string): string {
  return (manager as unknown as { getPackageIdentity(source: string, scope?: string): string }).getPackageIdentity(
    source,
    scope,
  );
}

/** What the session's extensions have as `pi.events`, unless it has a resource loader that is not pi's. */
export function eventBusOf({ resourceLoader }: Sdk.AgentSession): Sdk.EventBus | undefined {
  return (resourceLoader as { eventBus?: Sdk.EventBus }).eventBus;
}

/** Sets up `fetch` as pi's command does, with its proxy and timeout settings. */
export function configureHttp(settings: Sdk.SettingsManager): void {
  const proxy = settings.getGlobalSettings().httpProxy?.trim();
  if (proxy) {
    process.env.HTTP_PROXY ??= proxy;
    process.env.HTTPS_PROXY ??= proxy;
  }
  cli.configureHttpDispatcher(settings.getHttpIdleTimeoutMs());
}

interface SessionManagerInternals {
  flushed: boolean;
  fileEntries: Sdk.SessionEntry[];
  _rewriteFile(): void;
  _persist(entry: Sdk.SessionEntry): void;
}

const internals = (manager: Sdk.SessionManager) => manager as unknown as SessionManagerInternals;

/** pi keeps a transcript in memory until it holds a conversation. This makes it write from the start. */
export function writeFromStart(manager: Sdk.SessionManager): void {
  if (internals(manager).flushed) return;
  internals(manager)._rewriteFile();
  internals(manager).flushed = true;
}

/** Calls `listener` with each new entry just before it is written; what it adds to the entry is written too. */
export function beforeAppend(manager: Sdk.SessionManager, listener: (entry: Sdk.SessionEntry) => void): void {
  const persist = internals(manager)._persist.bind(manager);
  internals(manager)._persist = (entry) => {
    listener(entry);
    persist(entry);
  };
}

/** pi goes on after an entry could not be written, and the entries that follow then lead back to nothing. */
export function onFailedAppend(manager: Sdk.SessionManager, listener: (error: unknown) => never): void {
  const persist = internals(manager)._persist.bind(manager);
  internals(manager)._persist = (entry) => {
    try {
      persist(entry);
    } catch (error) {
      listener(error);
    }
  };
}

export function lastEntryId(manager: Sdk.SessionManager): string | undefined {
  const { fileEntries } = internals(manager);
  return fileEntries.length > 1 ? fileEntries.at(-1)?.id : undefined;
}

type Hooks = Required<Sdk.AgentSession["agent"]>;
type BeforeCall = Parameters<Hooks["beforeToolCall"]>[0];
type AfterCall = Parameters<Hooks["afterToolCall"]>[0];

export type ToolOutcome = Pick<AfterCall["result"], "content" | "details">;

export interface ToolCallHooks {
  /** Runs before any extension sees the call, and blocks it by returning a reason. */
  before?(name: string, args: Record<string, unknown>): Promise<string | undefined>;
  isFailure?(result: object): boolean;
  /** Runs after every extension, and may replace the content. */
  after?(name: string, outcome: ToolOutcome): ToolOutcome | Promise<ToolOutcome>;
}

/** Unlike the agent's public hooks, these also see the calls that one tool makes of another. */
export function aroundToolCalls(session: Sdk.AgentSession, { before, isFailure, after }: ToolCallHooks): void {
  const target = session as unknown as {
    _beforeToolCall(call: BeforeCall, parentId?: string): ReturnType<Hooks["beforeToolCall"]>;
    _afterToolCall(call: AfterCall, parentId?: string): ReturnType<Hooks["afterToolCall"]>;
  };
  const piBefore = target._beforeToolCall.bind(session);
  const piAfter = target._afterToolCall.bind(session);
  target._beforeToolCall = async (call, parentId) => {
    const reason = await before?.(call.toolCall.name, Object(call.args));
    return reason === undefined ? piBefore(call, parentId) : { block: true, reason };
  };
  target._afterToolCall = async (call, parentId) => {
    const isError = call.isError || !!isFailure?.(call.result);
    const changes = await piAfter({ ...call, isError }, parentId);
    const outcome = {
      content: changes?.content ?? call.result.content ?? [],
      details: changes?.details ?? call.result.details,
    };
    const { content } = (await after?.(call.toolCall.name, outcome)) ?? outcome;
    return { isError, ...changes, ...(content !== outcome.content && { content }) };
  };
}

/** Whether a child process that is being spawned now is an MCP server of pi's. */
export function isSpawningMcpServer(): boolean {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 20;
  const { stack = "" } = new Error();
  Error.stackTraceLimit = limit;
  return stack.split("\n").some((line) => line.includes("StdioTransport.") && line.includes(bundle.href));
}

function chunkUrl(prefix: string): string {
  const name = chunkNames.find((candidate) => candidate.startsWith(prefix));
  if (!name) throw new Error(`pi's bundle has no ${prefix}*.js. Reinstall pi-web-runner to get the pi that it pins.`);
  return new URL(`chunks/${name}`, bundle).href;
}

/** The chunk from which one of the bundle's entries imports `name`. */
function chunkWith(name: string, entry: string) {
  const imports = readFileSync(new URL(entry, bundle), "utf8").matchAll(/import\{([^}]*)\}from"([^"]+)"/g);
  const [, , chunk = ""] = imports.find(([, names]) => names?.split(",").includes(name)) ?? [];
  return import(new URL(chunk, bundle).href);
}
