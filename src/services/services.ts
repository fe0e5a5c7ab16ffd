import { randomUUID } from "node:crypto";
import { existsSync, realpathSync, unwatchFile, watchFile } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import PQueue from "p-queue";
import * as z from "zod";
import type { Events } from "../events/events.ts";
import { type AddOn, hostTool } from "../host/add-on.ts";
import type { Bridge } from "../host/bridges/bridge.ts";
import type { HostContext } from "../host/context.ts";
import type { Session } from "../host/session.ts";
import { isInside } from "../host/source/paths.ts";
import { messageOf, PiWebError } from "../protocol/errors.ts";
import { Id, Payload } from "../protocol/events.ts";
import type { ServiceMessage, SessionMode } from "../protocol/services.ts";
import { invalid } from "../protocol/validate.ts";
import { readConfig, userDir } from "./config.ts";
import { type Found, findGranted, findLocal, ownDir, serviceFolders } from "./discovery.ts";
import { readOverlay } from "./overlay.ts";
import { Service } from "./service.ts";
import { Sigils } from "./sigils.ts";
import { Subscriptions } from "./subscriptions.ts";

const POLL = { interval: 500, persistent: false };

/** All services of a host, and where they meet its sessions. */
export class Services implements AddOn, AsyncDisposable {
  /** In the order in which they claim ids. */
  all: Service[] = [];
  problems: string[] = [];
  turn?: Promise<unknown>;
  readonly host: HostContext;
  readonly sigils = new Sigils(this);
  readonly tools = [
    hostTool(
      "list_available_sigils",
      "List the [[type:id key=value]] references that the user's app shows as chips when you write them outside code.",
      z.object({ sessionId: Id.optional() }),
      () => ({ sigils: this.sigils.all.map(({ resolve: _, icon: __, ...sigil }) => sigil) }),
    ),
  ];

  readonly #subscriptions: Subscriptions;
  readonly #scans = new PQueue({ concurrency: 1 });
  readonly #watched: string[];
  readonly #onFileChange = () => void this.rescan();
  #granted: Found[] = [];
  #disabled: string[] = [];
  /** Of services with no manifest, by where they lie. */
  readonly #idsInCode = new Map<string, string>();
  #isClosed = false;

  constructor(readonly events: Events) {
    this.host = events.sessions.host;
    this.#subscriptions = new Subscriptions(this, events);
    events.typeSource = this.#subscriptions;
    const { peers } = this.host;
    peers.on("leading", () => this.#wakeAll());
    peers.on("services", () => this.#readReconciling().catch(() => {}));
    peers.on(
      "to_service",
      (message) => peers.isLeader && this.find(message.serviceId)?.tell("service_message", { message }),
    );
    peers.on("to_sessions", (message) => this.#toSessions(message));
    peers.on("session_ended", (sessionId) => {
      for (const service of peers.isLeader ? this.all : []) service.tell("service_session_ended", { sessionId });
    });
    const own = ownDir(this.host);
    const underWatch = [...serviceFolders(this.host), ...(own ? [join(own, "package.json")] : [])];
    this.#watched = [userDir("config.json"), ...(this.host.settings.watch ? underWatch : [])];
  }

  /** A grant or its revocation counts at once. Nothing waits for a service, and none takes the processor before `turn`. */
  start(turn: Promise<unknown>): void {
    this.turn = turn;
    for (const path of this.#watched) watchFile(path, POLL, this.#onFileChange);
    void this.rescan();
  }

  /** Starts the services that have appeared, and stops those that have gone, or lost their grant. */
  rescan(): Promise<void> {
    return this.#scans.add(async () => {
      const problems: string[] = [];
      const attempt = <T>(work: () => T | Promise<T>) =>
        Promise.resolve()
          .then(work)
          .catch((error) => void problems.push(messageOf(error)));
      // One that cannot be read may be what turns a service off, so nothing changes until it can.
      const config = await attempt(readConfig);
      if (!config) return this.#report([...new Set([...problems, ...this.problems])]);
      const byVariable = this.host.settings.env.PIZZAPI_DISABLED_RUNNER_SERVICES?.split(/[\s,]+/) ?? [];
      this.#disabled = [...(config.disabledRunnerServices ?? []), ...byVariable];
      const local = (await attempt(() => findLocal(this.host, problems))) ?? [];
      await this.#run([...local, ...this.#granted], []);
      this.#granted = (await attempt(() => findGranted(this.host, config.overlayServiceGrants, problems))) ?? [];
      await this.#run([...local, ...this.#granted], problems);
      this.#report(problems);
    });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#isClosed = true;
    for (const path of this.#watched) unwatchFile(path, this.#onFileChange);
    await Promise.all(this.all.map((service) => service.stop()));
  }

  find(id: string): Service | undefined {
    return this.all.find((service) => service.id === id);
  }

  get(id: string): Service {
    const service = this.find(id);
    if (!service) throw new PiWebError("NOT_FOUND", `There is no service "${id.slice(0, 100)}".`);
    return service;
  }

  /** A service has been imported, and may start unless its id is another's, or turned off. */
  claim(id: string, by: Service): void {
    if (by.declaration?.isBare) this.#idsInCode.set(by.found.key, id);
    if (this.#disabled.includes(id)) {
      void this.rescan();
      throw new Error(`The service "${id}" is turned off`);
    }
    const other = this.all.find(
      (service) => service !== by && service.id === id && (!service.declaration?.isBare || service.lifecycle.runner),
    );
    if (other) throw new Error(`${other.found.file} already has the id "${id}"`);
  }

  onStarted(service: Service): void {
    this.#subscriptions.sendSnapshot(service);
  }

  get modes(): SessionMode[] {
    return this.all.flatMap(({ declaration }) => declaration?.sessionModes ?? []);
  }

  async openWorkspace(modeId: string): Promise<string> {
    const mode = this.modes.find(({ id }) => id === modeId);
    if (!mode) throw invalid("mode", `must be one of: ${this.modes.map(({ id }) => id).join(", ")}`);
    await mkdir(mode.workspace, { recursive: true });
    return mode.workspace;
  }

  /** That of the innermost workspace in which the session works. */
  modeOf({ record }: Session): SessionMode | undefined {
    const holds = ({ workspace }: SessionMode) =>
      existsSync(workspace) && isInside(record.cwd, realpathSync(workspace));
    return this.modes.filter(holds).sort((a, b) => b.workspace.length - a.workspace.length)[0];
  }

  /** Those whose panels and triggers a session sees. */
  shownIn(session?: Session): Service[] {
    const mode = session && this.modeOf(session);
    return this.all.filter(
      ({ declaration }) => !session || !declaration?.modes.length || declaration.modes.includes(mode?.id ?? ""),
    );
  }

  /** Only to the service that it names. */
  toService({ serviceId, type, payload, requestId, sessionId }: ServiceMessage): void {
    const id = randomUUID();
    const fields = Payload.safeParse(payload).success ? Object(payload) : {};
    this.host.peers.send("leader", "to_service", {
      serviceId: this.get(serviceId).id,
      type,
      id,
      requestId,
      sessionId,
      payload: { ...fields, id, sessionId },
    });
  }

  /** To the runner and the viewers of the session that it names, or of all. It wakes none. */
  #toSessions(message: ServiceMessage): void {
    const { sessions } = this.events;
    for (const session of message.sessionId === undefined ? sessions.inMemory : [sessions.peek(message.sessionId)]) {
      session?.stream.control({ control: "service-message", message });
      session?.lifecycle.runner?.send({ type: "service_message", message });
    }
  }

  bridge(session: Session): Bridge {
    const missing = new Set<string>();
    return {
      frames: {
        service_message: ({ message }) => {
          const send = () => {
            if (this.find(message.serviceId)) return this.toService({ ...message, sessionId: session.id });
            if (!missing.has(message.serviceId))
              session.bridges.log.host(
                "warn",
                `There is no service "${message.serviceId}", so messages to it are dropped.`,
              );
            missing.add(message.serviceId);
          };
          // It may be about to be found.
          void this.#scans.add(send);
        },
      },
      requests: {
        read_overlay: ({ dir }) => {
          const { services: _, ...overlay } = readOverlay(dir);
          return overlay;
        },
      },
      ended: (how) => {
        if (how === "stopped" && this.all.length > 0) this.host.peers.send("leader", "session_ended", session.id);
      },
    };
  }

  #report(problems: string[]): void {
    for (const message of problems)
      if (!this.problems.includes(message) && !this.#isClosed) this.events.warn(`A service is not run. ${message}`);
    this.problems = problems;
  }

  async #run(found: readonly Found[], problems: string[]): Promise<void> {
    if (this.#isClosed) return;
    const before = this.all;
    this.all = [];
    for (const one of new Map(found.map((each) => [each.key, each])).values()) {
      const service = before.find((old) => old.found.key === one.key) ?? new Service(one, this);
      const first = this.find(service.id);
      if (first) problems.push(`${first.found.file} already has the id "${service.id}" (${one.file})`);
      else if (!this.#disabled.includes(this.#idsInCode.get(one.key) ?? service.id)) this.all.push(service);
    }
    await Promise.all(before.filter((old) => !this.all.includes(old)).map((old) => old.stop()));
    await this.#readReconciling().catch(() => {});
    this.#wakeAll();
  }

  /** They run on one host only. The others know them by their declarations. */
  #wakeAll(): void {
    for (const service of this.host.peers.isLeader && !this.#isClosed ? this.all : []) service.startOnce();
  }

  /** Only a service's code says this, and every host needs it in order to match events. */
  async noteReconciling({ id, reconciles }: Service): Promise<void> {
    if (!this.host.peers.isShared) return;
    await this.host.store.meta.set(`reconciles:${id}`, String(reconciles));
    this.host.peers.send("all", "services");
  }

  async #readReconciling(): Promise<void> {
    for (const service of this.host.peers.isLeader ? [] : this.all)
      service.reconciles = (await this.host.store.meta.get(`reconciles:${service.id}`)) === "true";
  }
}
