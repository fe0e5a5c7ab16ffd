import { rm } from "node:fs/promises";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import PQueue from "p-queue";
import { messageOf, PiWebError, toPiWebError } from "../protocol/errors.ts";
import type { NewSession } from "../store/sessions.ts";
import type { SessionRow } from "../store/tables.ts";
import type { HostContext } from "./context.ts";
import { describeSession, newSession, type SessionOptions } from "./new-session.ts";
import { NotHere } from "./peers.ts";
import { shuttingDown } from "./process/spares.ts";
import { Session } from "./session.ts";
import type { Clones } from "./source/clones.ts";
import { agentDirOf } from "./source/paths.ts";

const RING_AGAIN_MS = 500;
const FINISH_REQUESTS_MS = 5000;
const SWEEP_EVERY_MS = 60_000;
const FORGET_AFTER_MS = 10 * 60_000;
/** Among several hosts, a session has no owner for a moment after it is made. */
const CLAIMED_WITHIN_MS = 10_000;

/** All sessions of a host. Each is in memory once, from when it is first asked for until it has long been unused. */
export class Sessions implements AsyncDisposable {
  readonly #loaded = new Map<string, Session>();
  readonly #loading = new Map<string, Promise<Session>>();
  readonly #leaving = new Map<string, Promise<void>>();
  readonly #making = new PQueue({ concurrency: 1 });
  readonly #erasing = new Map<string, Promise<void>>();
  /** The temporary sessions that were made here and are still in use. */
  readonly #temporary = new Set<string>();
  readonly #sweep = setInterval(() => this.#forgetUnused(), SWEEP_EVERY_MS).unref();
  #default?: Session;
  /** As last seen, whichever host has it. */
  defaultId?: string;
  #findingDefault?: Promise<Session>;
  #isClosing = false;

  constructor(
    readonly host: HostContext,
    private readonly clones: Clones,
  ) {
    host.peers.on("work", (work) => void this.#takeUp(work));
    host.peers.on("host_gone", () => {
      for (const sessionId of this.#loaded.keys()) this.ring(sessionId);
    });
    host.peers.on("sweep", () =>
      this.#recover().catch((error) => this.#warn("Sessions could not be recovered yet", error)),
    );
  }

  /** The session, if it is in memory. */
  peek(id: string): Session | undefined {
    return this.#loaded.get(id);
  }

  get inMemory(): Iterable<Session> {
    return this.#loaded.values();
  }

  /** A session's record, without taking the session up. */
  async recordOf(id: string): Promise<SessionRow | undefined> {
    return this.#loaded.get(id)?.record ?? (await this.host.store.sessions.get(id));
  }

  get(id: string): Session | Promise<Session> {
    if (this.#isClosing) throw shuttingDown();
    const session = this.#loaded.get(id);
    if (session?.isLeaving) throw new NotHere();
    if (session) {
      session.touchedAt = performance.now();
      return session;
    }
    const loading = this.#loading.get(id) ?? this.#load(id).finally(() => this.#loading.delete(id));
    this.#loading.set(id, loading);
    return loading;
  }

  /** Settles once the agent has started. A session whose agent cannot start leaves nothing behind. */
  async create(options: SessionOptions): Promise<Session> {
    const session = await this.#add(await describeSession(options, this.host.settings, this.clones));
    try {
      await session.lifecycle.use(() => {});
      return session;
    } catch (error) {
      await this.erase(session.id);
      throw error;
    }
  }

  /** The command's own session, which is made again if it was erased. */
  getDefault(): Session | Promise<Session> {
    if (this.#default) return this.get(this.#default.id);
    this.#findingDefault ??= this.#findDefault().finally(() => {
      this.#findingDefault = undefined;
    });
    return this.#findingDefault;
  }

  isDefault(session: Session): boolean {
    return session === this.#default;
  }

  resumeDefault(): Session | Promise<Session> {
    const found = this.getDefault();
    if (found instanceof Session && !found.record.stopped) return found;
    return Promise.resolve(found).then(async (session) => {
      if (session.record.stopped) await session.resume();
      return session;
    });
  }

  /** Its id, which needs no host to have it. */
  async findDefaultId(): Promise<string> {
    const { store, settings, peers } = this.host;
    const key = `default-session:${settings.source.name}`;
    const stored = async () => {
      const id = await store.meta.get(key);
      await this.#erasing.get(id ?? "");
      return id && (await store.sessions.get(id)) ? id : undefined;
    };
    const make = async () => {
      const session = newSession(settings.source.name, settings.sourcePath, settings.cwd);
      await store.sessions.create(session);
      await store.meta.set(key, session.id);
      return session.id;
    };
    this.defaultId =
      this.#default?.id ??
      (await stored()) ??
      (await this.#making.add(() => peers.exclusive(key, async () => (await stored()) ?? make())));
    return this.defaultId;
  }

  /** The id of the session that `name` stands for, which must exist. */
  async idOf(name: string): Promise<string> {
    if (name !== "default" && !(await this.recordOf(name))) throw notFound(name);
    return name === "default" ? this.findDefaultId() : name;
  }

  /** Tells a session that it has work in the store. Nothing waits for this, as it may be closing, or on another host. */
  ring(sessionId: string, { wake = false } = {}): void {
    if (this.#loaded.has(sessionId)) void this.#takeUp({ sessionId, wake });
    else this.host.peers.send({ sessionId }, "work", { sessionId, wake });
  }

  /** Gives each session up as soon as its turn has ended, or at `deadline`. Requests for it wait, and follow it. */
  async handOverAll(deadline: number): Promise<void> {
    const until = async (limit: number, condition: () => boolean) => {
      while (!condition() && performance.now() < limit) await sleep(10);
    };
    const handOver = async (session: Session) => {
      const { lifecycle, bridges } = session;
      await until(deadline, () => !session.isEngaged && !bridges.inbox.isOccupied);
      session.isLeaving = true;
      // Not for those that wait for a turn whose time is up.
      const isQuiet = () => (session.isEngaged ? 0 : session.requests) + lifecycle.calls + lifecycle.waiting === 0;
      await until(Math.max(deadline, performance.now() + FINISH_REQUESTS_MS), isQuiet);
      await this.#letGo(session, "moved");
      if (session.record.turn !== "none" || (await this.host.store.deliveries.countUnfinished(session.id)) > 0)
        this.ring(session.id);
    };
    await Promise.allSettled(this.#loading.values());
    await Promise.all([...this.#loaded.values()].map(handOver));
  }

  /** Whether any session is starting, or has a turn or a request under way. */
  isBusy(): boolean {
    return this.#loaded.values().some(({ isEngaged, lifecycle }) => {
      return isEngaged || lifecycle.calls + lifecycle.waiting > 0 || "done" in lifecycle.phase;
    });
  }

  erase(id: string): Promise<void> {
    if (this.#default?.id === id) this.#default = undefined;
    this.#temporary.delete(id);
    const erasing = this.#erasing.get(id) ?? this.#erase(id).finally(() => this.#erasing.delete(id));
    this.#erasing.set(id, erasing);
    return erasing;
  }

  async #erase(id: string): Promise<void> {
    const session = await Promise.resolve()
      .then(() => this.get(id))
      .catch(unlessElsewhere);
    if (!session && !(await this.host.store.sessions.get(id))) return;
    await session?.end(notFound(id), "stopped");
    // The files first: a record without them can be erased again, but nothing would lead to files without one.
    const { workDir, sessionDir } = this.host.dataDir;
    for (const dir of [workDir(id), sessionDir(id)]) await rm(dir, { recursive: true, force: true });
    await this.host.store.sessions.delete(id);
    for (const addOn of this.host.addOns) await addOn.erased?.(id);
    this.#loaded.delete(id);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#isClosing = true;
    clearInterval(this.#sweep);
    await Promise.allSettled(this.#loading.values());
    await Promise.allSettled([...this.#loaded.values()].map((session) => session.end(shuttingDown(), "shutdown")));
  }

  async #load(id: string): Promise<Session> {
    const { peers, store, settings } = this.host;
    await this.#leaving.get(id);
    await peers.claim(id);
    const record = await store.sessions.get(id);
    if (!record) throw notFound(id);
    // Any copies are from before another host had it.
    await this.#removeCopies(id);
    if (record.source === settings.source.name && record.path !== settings.sourcePath) {
      const isInAgent = record.cwd === record.path || record.cwd === dirname(record.path);
      Object.assign(record, {
        path: settings.sourcePath,
        cwd: isInAgent ? agentDirOf(settings.sourcePath) : record.cwd,
      });
    }
    const session = await Session.from(record, this.host);
    this.#loaded.set(id, session);
    // No sweep looks at a session that has an owner.
    if (peers.isShared) this.ring(id);
    return session;
  }

  async #takeUp({ sessionId, wake }: { sessionId: string; wake?: boolean }): Promise<void> {
    try {
      const session = await this.get(sessionId);
      if (session.record.temporary && !this.#temporary.has(sessionId)) return await this.erase(sessionId);
      if (wake) await session.resume();
      for (const bridge of session.allBridges) bridge.hasWork?.();
    } catch (error) {
      const { code } = toPiWebError(error);
      if (code === "SHUTTING_DOWN") return;
      if (code === "SESSION_NOT_FOUND")
        return void (await Promise.allSettled(this.host.addOns.map((addOn) => addOn.erased?.(sessionId))));
      if (code !== "NOT_HERE") this.#warn(`Session ${sessionId} could not be taken up yet`, error);
      await sleep(RING_AGAIN_MS, undefined, { ref: false });
      if (!this.#isClosing) this.ring(sessionId, { wake });
    }
  }

  /** Marks the turns that a host's end cut off, delivers the messages that it had accepted, and erases its temporary sessions. */
  async #recover(): Promise<void> {
    const { store, peers } = this.host;
    const temporary = await store.sessions.temporary(Date.now() - (peers.isShared ? CLAIMED_WITHIN_MS : 0));
    for (const id of new Set([...temporary, ...(await store.sessions.unfinished())])) this.ring(id);
  }

  /** It can be asked for again at once, and is then read anew once this is over. */
  #letGo(session: Session, how: "shutdown" | "moved"): Promise<void> {
    const { id } = session;
    const leave = async () => {
      await session.end(how === "moved" ? new NotHere() : shuttingDown(), how);
      await this.#removeCopies(id);
      await this.host.peers.release(id);
    };
    const left = leave().finally(() => this.#leaving.delete(id));
    if (this.#default === session) this.#default = undefined;
    this.#loaded.delete(id);
    this.#leaving.set(id, left);
    return left;
  }

  async #removeCopies(id: string): Promise<void> {
    if (this.host.peers.isShared) await rm(this.host.dataDir.sessionDir(id), { recursive: true, force: true });
  }

  #warn(what: string, error: unknown): void {
    if (!this.#isClosing) this.host.report({ type: "warning", message: `${what}: ${messageOf(error)}` });
  }

  async #add(description: NewSession): Promise<Session> {
    if (this.#isClosing || this.host.isDraining) throw shuttingDown();
    if (description.temporary) this.#temporary.add(description.id);
    try {
      await this.host.store.sessions.create(description);
      return await this.get(description.id);
    } catch (error) {
      this.#temporary.delete(description.id);
      throw error;
    }
  }

  async #findDefault(): Promise<Session> {
    const { settings } = this.host;
    const wanted = newSession(settings.source.name, settings.sourcePath, settings.cwd);
    const session = await this.get(await this.findDefaultId());
    // It follows the command, which may have been given another --cwd or a changed folder this time.
    await session.update({ path: wanted.path, cwd: wanted.cwd, has_entry: 0 });
    this.#default = session;
    return session;
  }

  #forgetUnused(): void {
    for (const session of this.#loaded.values()) {
      const { lifecycle, stream, touchedAt } = session;
      const hasRunner = lifecycle.runner || "done" in lifecycle.phase;
      if (hasRunner || stream.clientCount > 0 || session === this.#default) continue;
      if (performance.now() - touchedAt < FORGET_AFTER_MS) continue;
      this.#letGo(session, "shutdown").catch((error) =>
        this.#warn(`Session ${session.id} could not be given up`, error),
      );
    }
  }
}

/** A session that cannot be read can still be erased, but only by the host that has it. */
function unlessElsewhere(error: unknown): undefined {
  if (error instanceof NotHere || toPiWebError(error).code === "SHUTTING_DOWN") throw error;
}

export function notFound(id: string): PiWebError {
  return new PiWebError("SESSION_NOT_FOUND", `There is no session "${id.slice(0, 100)}".`);
}
