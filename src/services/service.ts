import { randomBytes } from "node:crypto";
import { basename, join } from "node:path";
import { Lifecycle, type LoadOptions, type Owner, type Phase } from "../host/lifecycle.ts";
import { Log } from "../host/log.ts";
import type { Runner, RunnerListener } from "../host/process/runner.ts";
import { shuttingDown } from "../host/process/spares.ts";
import { Residents } from "../host/residents.ts";
import { readEnvFiles, withoutSecrets } from "../host/source/env-files.ts";
import { messageOf, PiWebError, toPiWebError } from "../protocol/errors.ts";
import { type CommandType, checkNotice, type Notice, type NoticeType, type Params } from "../protocol/frames.ts";
import type { ServiceInfo } from "../protocol/services.ts";
import type { ReloadStatus } from "../protocol/stream.ts";
import { validate } from "../protocol/validate.ts";
import { type Declaration, Manifest } from "./declaration.ts";
import { type Found, ownDir, workingDir } from "./discovery.ts";
import { inFile } from "./files.ts";
import type { Services } from "./services.ts";

const PULSE_MS = 2000;
/** Once quick restarts have not helped. A service has no requests to start it again, so the host never gives up. */
const RESTART_MS = { first: 2000, longest: 60_000 };
const UNLIMITED = { maxIdle: Number.POSITIVE_INFINITY, maxRunners: Number.POSITIVE_INFINITY };

/** One service, which outlives any one process of its, as a session does. */
export class Service implements Owner {
  readonly isEngaged = false;
  readonly lifecycle = new Lifecycle(this, new Residents(UNLIMITED));
  /** What it calls the host with, for as long as this host runs. */
  readonly key = `svc_${randomBytes(24).toString("base64url")}`;
  readonly log: Log;
  /** That of the code which runs, or else the last that could be read. */
  declaration?: Declaration;
  reconciles = false;
  /** Where it serves its panel and sigils, once it has said so. */
  port?: number;
  startedAt?: number;

  readonly #loaded = new WeakMap<Runner, { declaration: Declaration; reconciles: boolean }>();
  #failure?: PiWebError;
  #hasStarted = false;
  #restartMs = RESTART_MS.first;
  #timer?: NodeJS.Timeout;

  constructor(
    readonly found: Found,
    private readonly services: Services,
  ) {
    const { settings, report } = services.host;
    this.log = new Log(settings.log, (entry) => report({ type: "log", serviceId: this.id, ...entry }));
    try {
      this.declaration = found.read();
    } catch {} // Its first start reports this.
  }

  get id(): string {
    return this.declaration?.id ?? basename(this.found.file);
  }

  describe(): ServiceInfo {
    const { phase, runner, reload } = this.lifecycle;
    const { label = this.id, icon = "square", triggers = [], sigils = [] } = this.declaration ?? {};
    const status = runner ? "running" : phase.name === "starting" && !this.#failure ? "starting" : "failed";
    const error = reload.status?.error ?? this.#failure?.toJSON();
    return { id: this.id, label, icon, file: this.found.file, status, pid: runner?.pid, error, triggers, sigils };
  }

  /** Sends it a command, once any restart or reload is over. One that is down does not get it. */
  tell<T extends CommandType>(type: T, params: Params<T>): void {
    const { lifecycle } = this;
    const sent =
      lifecycle.phase.name === "failed"
        ? Promise.reject(lifecycle.phase.error)
        : lifecycle.use((runner) => runner.call(type, params));
    sent.catch(
      (error) =>
        lifecycle.phase.name === "stopped" || this.log.host("warn", `A ${type} was not taken. ${messageOf(error)}`),
    );
  }

  startOnce(): void {
    if (!this.#hasStarted) this.lifecycle.wake();
    this.#hasStarted = true;
  }

  async stop(): Promise<void> {
    await this.lifecycle.stop(shuttingDown());
    await this.services.host.watchers.unwatch(this.found.dir, this.lifecycle);
  }

  async load({ signal }: LoadOptions): Promise<Runner> {
    const { host, events } = this.services;
    const { watchers, settings, spares } = host;
    const { dir } = this.found;
    await this.services.turn;
    await watchers.watch(dir, true, this.lifecycle);
    watchers.addImports(
      dir,
      ["manifest", "triggers", "sigils"].map((name) => join(dir, `${name}.json`)),
    );
    const declaration = this.found.read();
    watchers.addImports(dir, declaration.files);
    for (const warning of declaration.warnings) this.log.host("warn", warning);

    const env = withoutSecrets({ ...readEnvFiles([settings.launchDir, ownDir(host) ?? dir, dir]), ...settings.env });
    const runner = await spares.startService(env, workingDir(host), `The service in ${declaration.entry}`);
    const cancel = () => runner.kill(signal.reason);
    signal.addEventListener("abort", cancel);
    runner.listener = this.#listener(runner);
    try {
      signal.throwIfAborted();
      const params = { entry: declaration.entry, dir, runnerId: events.runnerId, url: events.url, key: this.key };
      const { id, reconciles } = await runner.call("service_load", params, this.#deadline("import", declaration));
      inFile(declaration.entry, () => {
        if (!declaration.isBare && id !== declaration.id)
          throw new Error(`Its id is "${id}", but it is declared as "${declaration.id}"`);
        validate(Manifest.pick({ id: true }), { id });
        this.services.claim(id, this);
      });
      this.#loaded.set(runner, { declaration: { ...declaration, id }, reconciles });
      return runner;
    } catch (error) {
      runner.kill(toPiWebError(error));
      throw error;
    } finally {
      signal.removeEventListener("abort", cancel);
    }
  }

  async open(runner: Runner): Promise<void> {
    Object.assign(this, this.#loaded.get(runner));
    await this.services.noteReconciling(this);
    await runner.call("service_open", {}, this.#deadline("init()", this.declaration));
    runner.killIfBlocked(this.services.host.settings.routeTimeoutMs);
  }

  async release(runner: Runner): Promise<void> {
    this.port = undefined;
    if (runner.leftCleanly && !runner.wasExpected && runner.failure) this.#fail(runner.failure);
  }

  onPhase(phase: Phase): void {
    clearTimeout(this.#timer);
    if (phase.name === "live") {
      this.startedAt = Date.now();
      // Only a call that waits shows that its event loop is blocked.
      this.#timer = setInterval(() => phase.runner.call("ping", {}).catch(() => {}), PULSE_MS).unref();
      this.services.onStarted(this);
    } else if (phase.name === "asleep" || phase.name === "failed") {
      const error = phase.name === "failed" ? phase.error : phase.crash;
      if (error) this.#fail(error);
      if (Date.now() - (this.startedAt ?? Date.now()) > RESTART_MS.longest) this.#restartMs = RESTART_MS.first;
      this.startedAt = undefined;
      this.#timer = setTimeout(() => {
        this.#restartMs = Math.min(this.#restartMs * 2, RESTART_MS.longest);
        this.lifecycle.wake();
      }, this.#restartMs).unref();
    }
  }

  onReload({ phase, error, durationMs }: ReloadStatus): void {
    if (error) this.log.host("error", `The new code did not load, so the old code goes on. ${error.message}`);
    if (phase !== "done") return;
    this.#failure = undefined;
    this.log.host("info", `Reloaded in ${durationMs} ms.`);
  }

  onDemand(): void {}

  /** One that fails in the same way again and again is reported once. */
  #fail(error: PiWebError): void {
    if (error.message !== this.#failure?.message || this.startedAt) this.log.host("error", error.message);
    this.#failure = error;
  }

  #deadline(what: string, declaration: Declaration | undefined) {
    const ms = this.services.host.settings.readyTimeoutMs;
    const file = declaration?.entry;
    return {
      ms,
      error: () => new PiWebError("AGENT_LOAD_FAILED", `Its ${what} did not end within ${ms} ms (${file})`, { file }),
    };
  }

  #listener(runner: Runner): RunnerListener {
    const handlers: { [T in NoticeType]?: (notice: Notice<T>) => void } = {
      log: ({ level, ns, msg, data }) => this.log.add({ level, ns, msg, data }),
      imports: ({ files }) => this.services.host.watchers.addImports(this.found.dir, files),
      service_port: ({ port }) => {
        if (!runner.failure) this.port = port;
      },
      service_message: ({ message }) =>
        this.services.host.peers.send("all", "to_sessions", { ...message, serviceId: this.id }),
    };
    return {
      onOutput: (text) => this.log.output(text),
      onFrame(frame) {
        checkNotice(frame);
        handlers[frame.type as "imports"]?.(frame as never);
      },
    };
  }
}
