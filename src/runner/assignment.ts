import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import type {
  AgentSessionRuntime,
  CreateAgentSessionRuntimeFactory,
  SessionManager,
} from "@earendil-works/pi-coding-agent";
import { createLogger } from "../kit/index.ts";
import type { AgentInfo } from "../protocol/agent.ts";
import { PiWebError } from "../protocol/errors.ts";
import type { Params } from "../protocol/frames.ts";
import type { Bridge, BridgeContext } from "./bridges/bridge.ts";
import { createBridges } from "./bridges/index.ts";
import { describeRoute } from "./bridges/routes.ts";
import type { Channel } from "./channel.ts";
import { type Agent, toAgent } from "./definition.ts";
import { Extensions } from "./extensions.ts";
import { toLoadError } from "./load-error.ts";
import { Modules } from "./modules.ts";
import { pi } from "./pi.ts";
import { Resources } from "./resources.ts";
import type { RpcMode } from "./rpc-mode.ts";
import { type Choices, prepareRuntime } from "./runtime.ts";
import { resolveTrust } from "./settings.ts";
import type { Transpiler } from "./transpiler.ts";

/** The one session that a runner serves: `load` runs the agent's code, then `open` gives it the transcript. */
export class Assignment implements BridgeContext {
  readonly log = createLogger({ namespace: "runner" });
  readonly choices: Choices = {};
  readonly bridges: Bridge[];
  readonly resources: Resources;
  agent: Agent = { definition: {} };

  readonly #extensions = new Extensions();
  readonly #modules: Modules;
  readonly #ready = Promise.withResolvers<void>();
  #factory?: CreateAgentSessionRuntimeFactory;
  #runtime?: AgentSessionRuntime;
  #isReady = false;

  constructor(
    readonly request: Params<"load">,
    readonly channel: Channel,
    readonly rpc: RpcMode,
    transpiler: Transpiler,
  ) {
    const unreported: string[] = [];
    this.#modules = new Modules(transpiler, {
      onFile: (file) => {
        if (unreported.push(file) === 1) channel.owe(() => channel.notify("imports", { files: unreported.splice(0) }));
      },
      onExtension: (file, load) => this.#extensions.load(file, load),
    });
    this.resources = new Resources({
      onGroup: (group) => {
        channel.notify("child", { group });
        channel.flush();
      },
      // Even if the agent handles it: the port may be its predecessor's, and free once that has gone.
      onListenError: (error) => request.trial && !this.#runtime && this.fail(error),
    });
    this.bridges = createBridges(this);
  }

  get session() {
    if (!this.#runtime) throw new PiWebError("UPSTREAM_ERROR", "The session is not open yet.");
    return this.#runtime.session;
  }

  async load(): Promise<void> {
    const { entry, dir, cwd, env, trust } = this.request;
    for (const name of Object.keys(process.env)) if (!Object.hasOwn(env, name)) delete process.env[name];
    Object.assign(
      process.env,
      env,
      { PWD: cwd },
      this.request.agentDir && { PI_CODING_AGENT_DIR: this.request.agentDir },
    );
    process.chdir(cwd);
    const agentDir = pi.getAgentDir();
    const dirTrusted = resolveTrust(dir, trust.dir, agentDir, this.log);
    const cwdTrusted = cwd === dir ? dirTrusted : resolveTrust(cwd, trust.cwd, agentDir, this.log);
    if (entry) {
      const logger = createLogger({ namespace: `agent:${basename(dir)}` });
      this.agent = await toAgent(await this.#modules.import(entry), { cwd, agentDir, env: process.env, logger });
    }
    this.#factory = await prepareRuntime(this.agent, {
      ...this.request,
      folders: { dir, dirTrusted, cwd, agentDir },
      cwdTrusted,
      extensions: this.#extensions,
      choices: this.choices,
      log: this.log,
    });
  }

  async open(request: Params<"open">): Promise<AgentInfo> {
    const factory = this.#factory;
    if (!factory) throw new PiWebError("UPSTREAM_ERROR", "The agent has not loaded yet.");
    const { model, modelRequired, thinkingLevel } = request;
    Object.assign(this.choices, { model, modelRequired, thinkingLevel });
    for (const bridge of this.bridges) bridge.open?.(request);

    // pi calls this again for a new session, a fork and a switch, so the bridges follow it there.
    const withBridges: CreateAgentSessionRuntimeFactory = async (options) => {
      const created = await factory(options);
      for (const bridge of this.bridges) bridge.attach?.(created.session);
      return created;
    };
    const { cwd } = this.request;
    const sessionManager = openTranscript(cwd, request);
    this.#runtime = await pi.createAgentSessionRuntime(withBridges, {
      cwd,
      agentDir: pi.getAgentDir(),
      sessionManager,
    });
    for (const { message } of this.#runtime.takeUnreportedDiagnostics()) this.log.warn(message);
    this.choices.modelRequired = false;

    this.rpc.run(this.#runtime, (error) => this.fail(error));
    await Promise.race([this.rpc.started, this.#ready.promise]);
    this.#isReady = true;
    const { routes = [], slashCompletions = [] } = this.agent.definition;
    return {
      routes: routes.map(describeRoute),
      slashCompletions: slashCompletions.map(({ name, description, insertText }) => ({
        name,
        description,
        insertText,
      })),
    };
  }

  waitsForUser(): void {
    this.#ready.resolve();
  }

  /** An exception that nothing caught fails an agent that is loading. Later it costs a log entry, not the session. */
  uncaught(error: unknown): void {
    if (!this.#isReady) this.fail(error);
    console.error("Uncaught exception:", error);
  }

  fail(error: unknown): never {
    this.channel.notify("load_failed", { problem: toLoadError(error, [...this.#modules.files]).toJSON() });
    process.exit(1);
  }
}

function openTranscript(cwd: string, { sessionId, dir, file, leafId, name }: Params<"open">): SessionManager {
  const path = dir ? file && resolve(dir, file) : sessionId && pi.SessionManager.findById(cwd, sessionId);
  const manager =
    path && existsSync(path)
      ? pi.SessionManager.open(path, dir, cwd)
      : pi.SessionManager.create(cwd, dir, { id: sessionId });
  if (leafId && manager.getEntry(leafId)) manager.branch(leafId);
  if (name && name !== manager.getSessionName()) manager.appendSessionInfo(name);
  return manager;
}
