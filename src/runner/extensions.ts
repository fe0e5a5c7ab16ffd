import { existsSync } from "node:fs";
import { basename, dirname, join, parse, resolve, sep } from "node:path";
import type {
  ExtensionAPI,
  ExtensionContext,
  InlineExtension,
  LoadExtensionsResult,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";
import type { AgentDefinition, ExtensionFactory, Logger } from "../kit/index.ts";
import { expand, variablesOf } from "../protocol/variables.ts";
import { applyFlags, type FlagValues } from "./flags.ts";
import { DefinitionError } from "./load-error.ts";
import { hasOverlay } from "./packages.ts";
import { loadMcpConfig, pi } from "./pi.ts";

/** What pi's command loads and its SDK does not. */
const BUILT_IN = {
  codemode: pi.createCodemodeExtension,
  "tool-search": pi.createToolSearchExtension,
  mcp: () => pi.createMcpExtension({ loadConfig: loadMcpServers }),
};

export const OWN_EXTENSION = "pi-web";

type UserContent = Parameters<ExtensionAPI["sendUserMessage"]>[0];

export interface Folders {
  /** The agent's own folder. */
  dir: string;
  dirTrusted: boolean;
  /** Where pi looks for a project's resources. */
  cwd: string;
  cwdTrusted: boolean;
  /** Where tools work: the same, unless the session has a folder of its own. */
  workDir: string;
  agentDir: string;
}

/** Chooses the extensions that a definition gets, and keeps what they throw, which pi reduces to a message. */
export class Extensions {
  flags: FlagValues = {};
  #named: string[] = [];
  #held?: UserContent[];
  readonly #thrown = new Map<string, unknown>();

  /** Loads the extension in `file` on pi's behalf. */
  async load(file: string, load: () => Promise<unknown>): Promise<unknown> {
    // pi takes a package with none of its own kinds of resource for one extension, whose code may be a service's.
    if (hasOverlay(file)) return () => {};
    const factory = await this.#noting(file, load);
    return typeof factory === "function" ? this.#adapt(file, factory as ExtensionFactory) : factory;
  }

  async loaderOptions(
    definition: AgentDefinition,
    folders: Folders,
    settingsManager: SettingsManager,
    ours?: (api: ExtensionAPI) => void,
  ) {
    const { allowExtensions, extensions = [] } = definition;
    const { dir, cwd, agentDir } = folders;
    const packages = new pi.DefaultPackageManager({
      cwd,
      agentDir,
      settingsManager,
      builtinExtensions: Object.keys(BUILT_IN),
    });
    const paths = (resources: { path: string; enabled: boolean }[] = []) =>
      resources.filter(({ enabled }) => enabled).map(({ path }) => path);

    // pi looks for resources in the working folder. The agent's own come along when it works elsewhere.
    const home = join(dir, pi.CONFIG_DIR_NAME);
    const travels = dir !== cwd && folders.dirTrusted && existsSync(home);
    const own = travels ? await packages.resolveExtensionSources([home], { temporary: true }) : undefined;

    // Filtered before loading: an extension that is not allowed must not run at all.
    const discovered = allowExtensions?.length ? paths((await packages.resolve()).extensions) : [];
    const allowed = [...paths(own?.extensions), ...discovered].filter(
      (path) => path !== home && (!allowExtensions || allowExtensions.includes(extensionName(path))),
    );
    const named = extensions.filter((one) => typeof one === "string").map((path) => resolve(dir, path));
    this.#named = named;
    const missing = named.find((path) => !existsSync(path));
    if (missing) throw new DefinitionError(`The extension ${missing} does not exist`, "extensions");

    const factories = extensions.flatMap((factory, at): InlineExtension[] => {
      const name = `extensions[${at}]`;
      return typeof factory === "function" ? [{ name, factory: this.#adapt(`<inline:${name}>`, factory) }] : [];
    });
    if (ours) factories.push({ name: OWN_EXTENSION, factory: ours });
    const hasOwnServers = folders.workDir !== cwd || (travels && existsSync(join(home, "mcp.json")));
    const mcpHome = hasOwnServers ? { cwd: dir, isTrusted: folders.dirTrusted } : undefined;
    for (const [name, create] of Object.entries(BUILT_IN)) {
      const factory = name === "mcp" && mcpHome ? asIfIn(mcpHome, create()) : create();
      factories.push({ name, factory, builtin: true, replaceable: true });
    }
    return {
      noExtensions: allowExtensions !== undefined,
      additionalExtensionPaths: [...named, ...allowed],
      additionalSkillPaths: paths(own?.skills),
      additionalPromptTemplatePaths: paths(own?.prompts),
      extensionFactories: factories,
    };
  }

  /** Returns the user messages that extensions send while `work` runs, instead of sending them. */
  messagesSentBy(work: () => void): UserContent[] {
    const held: UserContent[] = [];
    this.#held = held;
    try {
      work();
    } finally {
      this.#held = undefined;
    }
    return held;
  }

  /** A broken extension of the agent's fails the load. One that the user installed for all of pi is only reported. */
  check({ errors }: LoadExtensionsResult, { dir, cwd, agentDir }: Folders, log: Logger): void {
    for (const { path, error } of errors) {
      const isIn = (folder: string) => path.startsWith(folder + sep);
      const isGlobal =
        isIn(agentDir) || !(isIn(dir) || isIn(cwd) || path.startsWith("<") || this.#named.includes(path));
      if (isGlobal || error.includes(" conflicts with ")) log.warn(`Extension ${path}: ${error}`);
      else throw this.#thrown.get(path) ?? new Error(error);
    }
  }

  /** pi ignores what a factory returns; here a returned `dispose` is called when the extension is unloaded. */
  #adapt(path: string, factory: ExtensionFactory) {
    return async (api: ExtensionAPI): Promise<void> => {
      applyFlags(api, this.flags);
      letCommandsSend(api);
      const send = api.sendUserMessage;
      // pi refuses a message sent during a turn unless it says how to queue, and an event always arrives in one.
      api.sendUserMessage = (content, options) =>
        void (this.#held?.push(content) ?? send(content, { deliverAs: "followUp", ...options }));
      const result = (await this.#noting(path, async () => factory(api))) as { dispose?: () => void } | undefined;
      if (typeof result?.dispose === "function") api.on("session_shutdown", () => result.dispose?.());
    };
  }

  async #noting(path: string, run: () => Promise<unknown>): Promise<unknown> {
    try {
      return await run();
    } catch (error) {
      this.#thrown.set(path, error);
      throw error;
    }
  }
}

/** pi gives a command's context no `sendUserMessage`, though it does the context of a replaced session. */
function letCommandsSend(api: ExtensionAPI): void {
  const register = api.registerCommand;
  api.registerCommand = (name, options) => {
    if (typeof options?.handler !== "function") return register(name, options);
    const { sendUserMessage } = api;
    register(name, {
      ...options,
      handler: (args, ctx) => options.handler(args, Object.assign(ctx, { sendUserMessage })),
    });
  };
}

/** pi's `mcp.json` files, with `@NAME@` tokens filled in. */
function loadMcpServers({ cwd, isProjectTrusted }: ExtensionContext) {
  const loaded = loadMcpConfig({ agentDir: pi.getAgentDir(), cwd, projectTrusted: isProjectTrusted() });
  return { ...loaded, servers: expand(loaded.servers, variablesOf(process.env, process.cwd())) };
}

/** Has an extension take the agent's folder for the working one. That is where MCP reads `.pi/mcp.json`. */
function asIfIn({ cwd, isTrusted }: { cwd: string; isTrusted: boolean }, factory: ExtensionFactory) {
  type Handler = (event: unknown, ctx: object) => unknown;
  const elsewhere = (ctx: object) =>
    Object.create(ctx, { cwd: { value: cwd }, isProjectTrusted: { value: () => isTrusted } });
  return async (api: ExtensionAPI): Promise<void> => {
    const on = (name: string, handler: Handler) =>
      (api.on as (name: string, handler: Handler) => unknown)(name, (event, ctx) => handler(event, elsewhere(ctx)));
    await factory({ ...api, on } as ExtensionAPI);
  };
}

function extensionName(path: string): string {
  const { name } = parse(path.replace(/^builtin:/, ""));
  return name === "index" ? basename(dirname(path)) : name;
}
