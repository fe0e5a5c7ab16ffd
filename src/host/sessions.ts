import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { resolve } from "node:path";
import { messageOf, PiWebError } from "../protocol/errors.ts";
import type { NewSession } from "../store/sessions.ts";
import type { SessionRow } from "../store/tables.ts";
import type { HostContext } from "./context.ts";
import { shuttingDown } from "./process/spares.ts";
import { Session } from "./session.ts";
import type { Clones } from "./source/clones.ts";
import { agentDirOf } from "./source/entry.ts";
import { existingPath, parseSource } from "./source/source.ts";

const SWEEP_EVERY_MS = 60_000;
const FORGET_AFTER_MS = 10 * 60_000;

export interface SessionOptions {
  /** Without it one is made up. */
  id?: string;
  source?: string;
  cwd?: string;
  model?: string;
  env?: Record<string, string>;
  trust?: boolean;
}

/** All sessions of a host. Each is in memory once, from when it is first asked for until it has long been unused. */
export class Sessions implements AsyncDisposable {
  readonly #loaded = new Map<string, Session>();
  readonly #loading = new Map<string, Promise<Session>>();
  readonly #erasing = new Map<string, Promise<void>>();
  readonly #sweep = setInterval(() => this.#forgetUnused(), SWEEP_EVERY_MS).unref();
  #default?: Session;
  #findingDefault?: Promise<Session>;
  #isClosing = false;

  constructor(
    readonly host: HostContext,
    private readonly clones: Clones,
  ) {}

  /** The session, if it is in memory. */
  peek(id: string): Session | undefined {
    return this.#loaded.get(id);
  }

  get defaultId(): string | undefined {
    return this.#default?.id;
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
    const session = await this.#add(await this.#describe(options));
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
    if (this.#default) return this.#default;
    this.#findingDefault ??= this.#findDefault().finally(() => {
      this.#findingDefault = undefined;
    });
    return this.#findingDefault;
  }

  isDefault(session: Session): boolean {
    return session === this.#default;
  }

  async resumeDefault(): Promise<Session> {
    const session = await this.getDefault();
    if (session.record.stopped) await session.resume();
    return session;
  }

  /** Marks the turns that the last host's end cut off, and delivers the messages that it had accepted. */
  async recover(): Promise<void> {
    for (const id of await this.host.store.sessions.unfinished()) {
      try {
        (await this.get(id)).bridges.inbox.deliver();
      } catch (error) {
        this.host.report({ type: "warning", message: `Session ${id} could not be recovered: ${messageOf(error)}` });
      }
    }
  }

  /** Whether any session is starting, or has a turn or a request under way. */
  isBusy(): boolean {
    return this.#loaded.values().some(({ isEngaged, lifecycle }) => {
      return isEngaged || lifecycle.calls + lifecycle.waiting > 0 || "done" in lifecycle.phase;
    });
  }

  erase(id: string): Promise<void> {
    if (this.#default?.id === id) this.#default = undefined;
    const erasing = this.#erasing.get(id) ?? this.#erase(id).finally(() => this.#erasing.delete(id));
    this.#erasing.set(id, erasing);
    return erasing;
  }

  async #erase(id: string): Promise<void> {
    const session = this.#loaded.get(id) ?? (await Promise.resolve(this.get(id)).catch(() => undefined));
    if (!session && !(await this.host.store.sessions.get(id))) return;
    await session?.end(notFound(id), "stopped");
    // The files first: a record without them can be erased again, but nothing would lead to files without one.
    await rm(this.host.dataDir.sessionDir(id), { recursive: true, force: true });
    await this.host.store.sessions.delete(id);
    for (const addOn of this.host.addOns) await addOn.erased?.(id);
    this.#loaded.delete(id);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#isClosing = true;
    clearInterval(this.#sweep);
    await Promise.allSettled(this.#loading.values());
    await Promise.all([...this.#loaded.values()].map((session) => session.end(shuttingDown(), "shutdown")));
  }

  async #load(id: string): Promise<Session> {
    const record = await this.host.store.sessions.get(id);
    if (!record) throw notFound(id);
    const session = await Session.from(record, this.host);
    this.#loaded.set(id, session);
    return session;
  }

  async #add(description: NewSession): Promise<Session> {
    if (this.#isClosing || this.host.isDraining) throw shuttingDown();
    await this.host.store.sessions.create(description);
    return this.get(description.id);
  }

  async #describe({
    id = randomUUID(),
    source: text,
    cwd: wantedCwd,
    model,
    env = {},
    trust,
  }: SessionOptions): Promise<NewSession> {
    const { settings } = this.host;
    const baseDir = settings.cwd ?? settings.launchDir;
    const cwd = wantedCwd === undefined ? settings.cwd : workingFolder(resolve(baseDir, wantedCwd));
    const source = text === undefined ? settings.source : parseSource(text, cwd ?? baseDir);
    const path = source.type === "git" ? await this.clones.update(source) : source.path;
    return {
      ...newSession(source.name, path, cwd),
      id,
      env: JSON.stringify(env),
      trust: trust === undefined ? null : trust ? 1 : 0,
      model: model ?? null,
    };
  }

  async #findDefault(): Promise<Session> {
    const { store, settings } = this.host;
    const wanted = newSession(settings.source.name, settings.sourcePath, settings.cwd);
    const key = `default-session:${settings.source.name}`;
    const id = await store.meta.get(key);
    await this.#erasing.get(id ?? "");
    const session = id && (await store.sessions.get(id)) ? await this.get(id) : await this.#add(wanted);
    await store.meta.set(key, session.id);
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
      this.#loaded.delete(session.id);
      void session.end(shuttingDown(), "shutdown");
    }
  }
}

export function newSession(source: string, path: string, cwd: string | undefined): NewSession {
  return { id: randomUUID(), source, path, cwd: cwd ?? agentDirOf(path), env: "{}", trust: null, model: null };
}

export function notFound(id: string): PiWebError {
  return new PiWebError("SESSION_NOT_FOUND", `There is no session "${id.slice(0, 100)}".`);
}

export function workingFolder(path: string): string {
  const real = existingPath(path, "working folder");
  if (!statSync(real).isDirectory()) throw new PiWebError("SOURCE_NOT_FOUND", `${real} is not a folder.`);
  return real;
}
