import { mkdirSync } from "node:fs";
import { basename } from "node:path";
import type { AgentSessionRuntime, CreateAgentSessionRuntimeFactory } from "@earendil-works/pi-coding-agent";
import { createLogger } from "../kit/index.ts";
import type { AgentInfo } from "../protocol/agent.ts";
import { PiWebError } from "../protocol/errors.ts";
import type { Params } from "../protocol/frames.ts";
import { Attachments } from "./attachment-context.ts";
import type { Bridge, BridgeContext } from "./bridges/bridge.ts";
import { checkSubscriptions } from "./bridges/events.ts";
import { createBridges } from "./bridges/index.ts";
import type { Channel } from "./channel.ts";
import { type Agent, toAgent } from "./definition.ts";
import { Extensions } from "./extensions.ts";
import { HostLink } from "./host-link.ts";
import { toLoadError } from "./load-error.ts";
import { Modules } from "./modules.ts";
import { OpenDialogs } from "./open-dialogs.ts";
import { findPanel } from "./panel.ts";
import { ai, isSpawningMcpServer, jitiLoaderUrl, pi, piModules } from "./pi.ts";
import { OWN_MODULES } from "./provided.ts";
import { openTranscript, Replacements } from "./replacements.ts";
import { Resources } from "./resources.ts";
import { describeRoute } from "./route-schemas.ts";
import type { RpcMode } from "./rpc-mode.ts";
import { type Choices, prepareRuntime } from "./runtime.ts";
import { resolveTrust } from "./settings.ts";
import type { Transpiler } from "./transpiler.ts";
import { TurnTracker } from "./turn-tracker.ts";
import { readConfigs } from "./user-config.ts";

const PROVIDED = { ...piModules, "@earendil-works/pi-coding-agent": { ...pi, Type: ai.Type }, ...OWN_MODULES };

/** The one session that a runner serves: `load` runs the agent's code, then `open` gives it the transcript. */
export class Assignment implements BridgeContext {
  readonly log = createLogger({ namespace: "runner" });
  readonly choices: Choices = {};
  readonly host: HostLink;
  readonly turn: TurnTracker;
  readonly attachments?: Attachments;
  readonly resources: Resources;
  readonly modules: Modules;
  readonly dialogs: OpenDialogs;
  readonly bridges: Bridge[];
  agent: Agent = { definition: {} };

  readonly extensions = new Extensions();
  readonly #replacements = new Replacements();

  readonly #ready = Promise.withResolvers<void>();
  #loaded?: { factory: CreateAgentSessionRuntimeFactory; cwd: string; panel: AgentInfo["panel"] };
  #runtime?: AgentSessionRuntime;
  #isReady = false;

  constructor(
    readonly request: Params<"load">,
    readonly channel: Channel,
    private readonly rpc: RpcMode,
    transpiler: Transpiler,
  ) {
    this.modules = new Modules(transpiler, PROVIDED, channel, {
      loaderUrl: jitiLoaderUrl,
      load: (file, usual) => this.extensions.load(file, usual),
    });
    // If `session_start` opened it, the session is as ready as it can get.
    this.dialogs = new OpenDialogs(channel, () => this.#ready.resolve());
    this.resources = new Resources(channel, {
      isSpawningMcpServer,
      // Even if the agent handles it: the port may be its predecessor's, and free once that has gone.
      onListenError: (error) => request.trial && !this.#runtime && this.fail(error),
    });
    this.host = new HostLink(channel);
    this.turn = new TurnTracker(channel);
    this.attachments = request.hosted && new Attachments(this.host, request.hosted.incomingDir);
    this.bridges = createBridges(this);
  }

  get runtime(): AgentSessionRuntime {
    if (!this.#runtime) throw new PiWebError("UPSTREAM_ERROR", "The session is not open yet.");
    return this.#runtime;
  }

  get session() {
    return this.runtime.session;
  }

  async load(): Promise<void> {
    const { entry, dir, cwd, trust, hosted, flags } = this.request;
    takeEnvironment(this.request);
    const agentDir = pi.getAgentDir();
    const dirTrusted = resolveTrust(dir, trust.dir, agentDir, this.log);
    const cwdTrusted = cwd === dir ? dirTrusted : resolveTrust(cwd, trust.cwd, agentDir, this.log);
    if (entry) {
      const logger = createLogger({ namespace: `agent:${basename(dir)}` });
      this.agent = await toAgent(await this.modules.import(entry), { cwd, agentDir, env: process.env, logger });
    }
    const { definition } = this.agent;
    if (hosted) await checkSubscriptions(definition, this.host);
    const panel = findPanel(definition, dir, this.log);
    if (panel) this.channel.notify("imports", { files: panel.files });
    const trustedDirs = new Set([...(dirTrusted ? [dir] : []), ...(cwdTrusted ? [cwd] : [])]);
    const configs = readConfigs([...trustedDirs]);
    this.extensions.flags = Object.assign({}, definition.flags, ...configs.all.map((config) => config.flags), flags);

    // A working folder that was asked for by name outranks the definition's wish.
    const workDir = hosted && definition.workspace === "session" && cwd === dir ? hosted.workDir : cwd;
    if (workDir !== cwd) mkdirSync(workDir, { recursive: true });
    enterFolder(workDir);
    const folders = { dir, dirTrusted, cwd, cwdTrusted, workDir, agentDir };
    const additions = { tools: this.bridges.flatMap((bridge) => bridge.tools ?? []), prompts: [] };
    for (const bridge of this.bridges) await bridge.prepare?.({ folders, configs, additions });
    const factory = await prepareRuntime(this.agent, {
      ...this.request,
      folders,
      extensions: this.extensions,
      choices: this.choices,
      additions,
      log: this.log,
    });
    this.#loaded = { factory, cwd: workDir, panel: panel && { dir: panel.dir, version: panel.version } };
  }

  async open(request: Params<"open">): Promise<AgentInfo> {
    if (!this.#loaded) throw new PiWebError("UPSTREAM_ERROR", "The agent has not loaded yet.");
    const { factory, cwd, panel } = this.#loaded;
    const { model, modelRequired, thinkingLevel } = request;
    Object.assign(this.choices, { model, modelRequired, thinkingLevel });
    for (const bridge of this.bridges) bridge.open?.(request);

    // pi calls this again for a new session, a fork and a switch, so the bridges follow it there.
    const withBridges: CreateAgentSessionRuntimeFactory = async (options) => {
      const created = await factory(options);
      const { session } = created;
      this.turn.attach(session);
      for (const bridge of this.bridges) bridge.attach?.(session);
      session.reload = this.#replacements.follow(session.reload.bind(session));
      return created;
    };
    const sessionManager = openTranscript(cwd, request);
    this.#runtime = await pi.createAgentSessionRuntime(withBridges, {
      cwd,
      agentDir: pi.getAgentDir(),
      sessionManager,
    });
    this.#replacements.attach(this.#runtime);
    for (const { message } of this.#runtime.takeUnreportedDiagnostics()) this.log.warn(message);
    this.choices.modelRequired = false;

    this.rpc.run(this.#runtime, (error) => this.fail(error));
    await Promise.race([this.rpc.started, this.#ready.promise]);
    this.#isReady = true;
    const { routes = [], slashCompletions = [], attachmentCatalog, subscriptions } = this.agent.definition;
    return {
      cwd,
      routes: routes.map(describeRoute),
      slashCompletions: slashCompletions.map(({ name, description, insertText }) => ({
        name,
        description,
        insertText,
      })),
      panel,
      hasCatalog: attachmentCatalog !== undefined,
      subscriptions,
    };
  }

  async started(): Promise<void> {
    await this.rpc.started;
    await this.#replacements.ended();
  }

  async abort(): Promise<void> {
    // First, so that a tool whose dialog is cancelled finds its turn already aborted.
    const aborted = this.session.abort();
    this.session.abortBash();
    this.turn.abort();
    for (const bridge of this.bridges) bridge.abort?.();
    await aborted;
  }

  close(): void {
    this.turn.close();
    for (const bridge of this.bridges) bridge.close?.();
  }

  /** An exception that nothing caught fails an agent that is loading. Later it costs a log entry, not the session. */
  uncaught(error: unknown): void {
    const isPortTaken = !this.#isReady && Object(error).code === "EADDRINUSE";
    if (!this.#runtime || isPortTaken) this.fail(error);
    console.error("Uncaught exception:", error);
  }

  fail(error: unknown): never {
    this.channel.notify("load_failed", { problem: toLoadError(error, [...this.modules.files]).toJSON() });
    process.exit(1);
  }
}

function takeEnvironment({ env, agentDir, cwd }: Params<"load">): void {
  for (const name of Object.keys(process.env)) if (!Object.hasOwn(env, name)) delete process.env[name];
  Object.assign(process.env, env, agentDir && { PI_CODING_AGENT_DIR: agentDir });
  enterFolder(cwd);
}

function enterFolder(dir: string): void {
  process.chdir(dir);
  process.env.PWD = dir;
}
