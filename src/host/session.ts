import type { Writable } from "node:stream";
import type { AgentInfo } from "../protocol/agent.ts";
import { PiWebError, toPiWebError } from "../protocol/errors.ts";
import type { CommandType, Params, Result } from "../protocol/frames.ts";
import type { Control, ReloadStatus, SessionSnapshot } from "../protocol/stream.ts";
import { type SessionChanges, titled } from "../store/sessions.ts";
import type { SessionRow } from "../store/tables.ts";
import { assignmentFor, isOwnAgent, loadTimeout } from "./assignment.ts";
import type { Bridge, Ending } from "./bridges/bridge.ts";
import { listenerFor } from "./bridges/dispatch.ts";
import { type Bridges, createBridges } from "./bridges/index.ts";
import type { HostContext } from "./context.ts";
import { Lifecycle, type LoadOptions, type Owner, type Phase } from "./lifecycle.ts";
import { UnreadCallError } from "./process/calls.ts";
import type { Runner, RunnerListener } from "./process/runner.ts";
import { mayHaveEntry } from "./source/entry.ts";
import { agentDirOf } from "./source/paths.ts";
import { describePhase } from "./status.ts";
import { SessionStream } from "./stream/session-stream.ts";

const COMMAND_TIMEOUT_MS = 30_000;
const STORE_RETRY_MS = 2000;

/** A conversation with an agent. It outlives any one runner, and joins the current one to the store and the stream. */
export class Session implements Owner {
  readonly stream = new SessionStream();
  readonly lifecycle: Lifecycle;
  readonly bridges: Bridges;
  /** As the current or last runner declared it. */
  agent: AgentInfo;
  touchedAt = performance.now();
  /** Those under way that may yet write to it. */
  requests = 0;
  /** On its way to another host. */
  isLeaving = false;

  /** Its own, then those of the add-ons. */
  readonly allBridges: Bridge[];

  #startingSince = 0;
  /** A runner whose end could not be stored yet. No other may start until it has been. */
  #unreleased?: Runner;
  readonly #dir: string;
  readonly #listenTo: (runner: Runner) => RunnerListener;

  private constructor(
    readonly record: SessionRow,
    readonly host: HostContext,
  ) {
    this.#dir = agentDirOf(record.path);
    this.agent = { cwd: record.cwd, routes: [], slashCompletions: [], hasCatalog: false };
    this.lifecycle = new Lifecycle(this, host.residents, record.stopped ? stoppedError() : undefined);
    this.bridges = createBridges(this);
    this.allBridges = [...Object.values(this.bridges), ...host.addOns.map((addOn) => addOn.bridge(this))];
    const watch: Bridge = { frames: { imports: ({ files }) => host.watchers.addImports(this.#dir, files) } };
    this.#listenTo = listenerFor([...this.allBridges, watch], (text) => this.bridges.log.output(text));
  }

  /** Takes up a stored session, catching up with whatever its last runner wrote after its last host had gone. */
  static async from(record: SessionRow, host: HostContext): Promise<Session> {
    const session = new Session(record, host);
    for (const bridge of session.allBridges) await bridge.restore?.();
    return session;
  }

  get id(): string {
    return this.record.id;
  }

  get isEngaged(): boolean {
    const { turn, dialogs, inbox } = this.bridges;
    return turn.isBusy || dialogs.hasDialog || inbox.isDelivering;
  }

  get snapshot(): SessionSnapshot {
    const { state } = describePhase(this.lifecycle.phase);
    return { lifecycle: state, title: this.record.name ?? undefined, ...this.bridges.turn.snapshot };
  }

  /** Sends a command to the runner, waking it if need be. */
  call<T extends CommandType>(type: T, params: Params<T>, ms = COMMAND_TIMEOUT_MS): Promise<Result<T>> {
    const error = () => new PiWebError("UPSTREAM_TIMEOUT", `The runner did not answer ${type} within ${ms} ms.`);
    return this.lifecycle.use((runner) => runner.call(type, params, { ms, error }));
  }

  async update(changes: SessionChanges): Promise<void> {
    await this.host.store.sessions.update(this.id, changes);
    Object.assign(this.record, changes);
  }

  async rename(name: string): Promise<void> {
    await this.update({ ...titled({ ...this.record, name }), updated_at: Date.now() });
    this.publishSnapshot();
    // A runner that starts later takes the name from the record.
    this.lifecycle.runner?.call("set_session_name", { name }).catch(() => {});
  }

  /** Ends the runner and the streams, and keeps everything stored. */
  async stop(): Promise<void> {
    await Promise.all([this.update({ stopped: 1 }), this.end(stoppedError(), "stopped")]);
  }

  async resume(): Promise<void> {
    await this.lifecycle.resume();
    if (this.record.stopped) await this.update({ stopped: 0 });
  }

  async end(reason: PiWebError, code: Ending): Promise<void> {
    // Its clients come back, and need not hear that it has ended here.
    if (code === "moved") this.stream.end();
    await this.lifecycle.stop(reason);

    this.stream.control({ control: "error", code, message: `session ended: ${code}` });
    this.stream.end();
    await Promise.all([
      this.host.watchers.unwatch(this.#dir, this.lifecycle),
      ...this.allBridges.map((bridge) => bridge.ended?.(code)),
    ]);
  }

  /** The state must have been read by now, since the picture is taken in one tick. */
  connect(sink: Writable, lastId: number): void {
    this.stream.connect(sink, lastId, (): Control[] => {
      const reload = this.lifecycle.reload.status;
      return [
        { ...describePhase(this.lifecycle.phase), reset: true },
        { control: "session-state", snapshot: this.snapshot },
        ...(reload ? [{ control: "reload" as const, ...reload }] : []),
        ...this.allBridges.flatMap((bridge) => bridge.picture?.() ?? []),
      ];
    });
  }

  publishSnapshot(): void {
    this.stream.control({ control: "session-state", snapshot: this.snapshot });
  }

  async load({ trial, signal, isUrgent }: LoadOptions): Promise<Runner> {
    const { settings, spares, watchers, dataDir, peers } = this.host;
    const { log, state, attachments, tools, providers } = this.bridges;
    const hosted = {
      incomingDir: attachments.incomingDir,
      workDir: dataDir.workDir(this.id),
      tools: tools.specs,
      blockedProviders: providers.leftOut(trial),
      awaitsStore: peers.isShared,
      hasParent: this.record.parent_id !== null,
      isOwnAgent: isOwnAgent(this.record, settings),
    };
    if (this.#unreleased && !trial) await this.release(this.#unreleased);
    await watchers.watch(this.#dir, mayHaveEntry(this.record), this.lifecycle);
    const assignment = assignmentFor(this.record, settings, (message) => log.host("warn", message));
    if (assignment.entry && !this.record.has_entry) await this.update({ has_entry: 1 });

    const runner = await spares.take({ env: assignment.env, signal, isUrgent });
    const cancel = () => runner.kill(signal.reason);
    runner.listener = this.#listenTo(runner);
    signal.addEventListener("abort", cancel);
    try {
      signal.throwIfAborted();
      await this.#starting(runner, "load", { ...assignment, hosted, trial, state: await state.handTo(runner) });
      return runner;
    } catch (error) {
      runner.kill(toPiWebError(error));
      // A spare that had died unnoticed says nothing about the agent.
      if (error instanceof UnreadCallError && !signal.aborted) return this.load({ trial, signal, isUrgent });
      throw error;
    } finally {
      signal.removeEventListener("abort", cancel);
    }
  }

  async open(runner: Runner): Promise<void> {
    const { record, bridges } = this;
    this.agent = await this.#starting(runner, "open", {
      ...(await bridges.transcript.prepare()),
      state: await bridges.state.changedSinceHandedTo(runner),
      sessionId: record.id,
      name: record.name ?? undefined,
      model: record.model ?? undefined,
      modelRequired: record.transcript_id === null,
      thinkingLevel: record.thinking_level ?? undefined,
    });
    const has_work_dir = this.agent.cwd === this.host.dataDir.workDir(this.id) ? 1 : 0;
    if (has_work_dir !== record.has_work_dir) await this.update({ has_work_dir });
    runner.killIfBlocked(this.host.settings.routeTimeoutMs);
    this.host.spares.started(runner);
  }

  async release(runner: Runner): Promise<void> {
    this.#unreleased = runner;
    for (const bridge of this.allBridges) await bridge.release?.(runner);
    this.#unreleased = undefined;
  }

  onPhase(phase: Phase): void {
    this.stream.control(describePhase(phase));
    this.publishSnapshot();
    if (phase.name === "asleep" && phase.crash) this.bridges.log.host("error", phase.crash.message);
    if (phase.name === "failed") this.host.report({ type: "failed", sessionId: this.id, error: phase.error.toJSON() });
    if (phase.name === "asleep" && !phase.noRoom) this.bridges.inbox.deliver();
    if (phase.name === "failed" && phase.error.code === "STORE_UNAVAILABLE")
      setTimeout(() => this.lifecycle.wake(), STORE_RETRY_MS).unref();
    if (phase.name === "starting") this.#startingSince = performance.now();
    if (phase.name === "asleep" && phase.crash) this.host.metrics.crashes.add("");
    if (phase.name !== "live") return;
    this.host.metrics.spawnSeconds.observe("", (phase.since - this.#startingSince) / 1000);
    this.host.report({ type: "started", sessionId: this.id });
    for (const bridge of this.allBridges) bridge.live?.();
  }

  onReload(status: ReloadStatus): void {
    this.stream.control({ control: "reload", ...status });
    this.host.report({ type: "reload", sessionId: this.id, ...status });
  }

  onDemand(): void {
    this.host.spares.handOut();
  }

  /** To whoever asked for the session, a runner that dies while starting is an agent that failed to load. */
  async #starting<T extends "load" | "open">(runner: Runner, type: T, params: Params<T>): Promise<Result<T>> {
    const ms = this.host.settings.readyTimeoutMs;
    try {
      return await runner.call(type, params, { ms, error: () => loadTimeout(ms) });
    } catch (error) {
      if (error instanceof UnreadCallError || !runner.exitedWithCode || runner.failure?.code !== "RUNNER_CRASHED")
        throw error;
      throw new PiWebError(
        "AGENT_LOAD_FAILED",
        `The agent ended its own process while starting. ${runner.lastOutput}`.trim(),
      );
    }
  }
}

function stoppedError(): PiWebError {
  return new PiWebError(
    "SESSION_STOPPED",
    'The session is stopped. Resume it with POST /api/sessions {"resumeId": "…"}.',
  );
}
