import PQueue from "p-queue";
import { notFound } from "../../host/sessions.ts";
import { PiWebError } from "../../protocol/errors.ts";
import type { EventRoute, RouteInput, StoredEvent } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { invalid } from "../../protocol/validate.ts";
import type { NewSession } from "../../store/sessions.ts";
import type { EventRouteRow } from "../../store/tables.ts";
import type { Events } from "../events.ts";
import { newId } from "../ids.ts";
import { passesAll } from "./filters.ts";
import { RouteIndex } from "./route-index.ts";
import { checkCommonParams, isSchedule, nextTime, timingOf } from "./time.ts";

/** There is one user, whoever holds the token. */
const OWNER = "owner";

export interface Held {
  route: EventRoute;
  /** What a cron schedule makes another session from, once its own is erased. */
  home?: Omit<NewSession, "id">;
  /** How often a schedule has fired. */
  iteration: number;
  /** Since when this host has been able to fire it. */
  armedAt: number;
}

/** Every route, in memory as well as in the store. Changes go one at a time, and are stored before they count. */
export class EventRoutes {
  readonly #held = new Map<string, Held>();
  readonly #bySession = new Map<string, Set<EventRoute>>();
  readonly #index = new RouteIndex();
  readonly #changes = new PQueue({ concurrency: 1 });
  #version = 0;

  constructor(private readonly events: Events) {}

  async load(): Promise<void> {
    for (const row of await this.events.store.eventRoutes.since(this.#version)) this.#apply(row);
  }

  /** Catches up with other hosts' changes. Call it before acting on what is here. */
  async refresh(): Promise<void> {
    if (this.events.sessions.host.peers.isShared) await this.load();
  }

  /** Oldest first. */
  get all(): EventRoute[] {
    return [...this.#held.values()].map(({ route }) => route).sort(byAge);
  }

  find(id: string): Held | undefined {
    return this.#held.get(id);
  }

  get(id: string): Held {
    const held = this.#held.get(id);
    if (!held) throw new PiWebError("NOT_FOUND", `There is no route "${id.slice(0, 100)}".`);
    return held;
  }

  ofSession(sessionId: string): EventRoute[] {
    return [...(this.#bySession.get(sessionId) ?? [])].sort(byAge);
  }

  takes(type: string): boolean {
    return this.#index.has(type);
  }

  /** The routes that take an event, oldest first. A schedule takes only one that names it. */
  match({ type, payload }: Pick<StoredEvent, "type" | "payload">, routeIds?: readonly string[]): EventRoute[] {
    const named = routeIds && [...new Set(routeIds)].flatMap((id) => this.#held.get(id)?.route ?? []);
    return (named ?? this.#index.candidates(type, payload))
      .filter((route) => route.eventType === type && !route.disabled && passesAll(route, payload))
      .filter((route) => this.events.typeSource?.admits(route, payload) ?? true)
      .sort(byAge);
  }

  create(input: RouteInput, origin: EventRoute["origin"]): Promise<EventRoute> {
    return this.put(newId("rt"), () => ({ ...input, origin, name: undefined }));
  }

  update(id: string, changes: Partial<RouteInput>): Promise<EventRoute> {
    return this.put(id, () => {
      const route = changeable(this.get(id).route);
      return { ...route, ...changes, origin: route.origin, name: route.name };
    });
  }

  /** Creates or replaces a route with what `describe` makes of the one there now. */
  put(id: string, describe: (old?: EventRoute) => RouteInput): Promise<EventRoute> {
    return this.#change(async () => {
      const old = this.#held.get(id);
      const held = await this.#checked(id, describe(old?.route), old);
      await this.#save(held);
      return held.route;
    });
  }

  /** Makes `wanted` the only routes whose ids start with `prefix`. One that is refused is reported and left out. */
  async sync(
    prefix: string,
    wanted: ReadonlyMap<string, RouteInput>,
    onRefused: (name: string, error: unknown) => void,
  ) {
    const kept = new Set<string>();
    await this.refresh();
    for (const [name, input] of wanted) {
      await this.put(prefix + name, () => ({ ...input, origin: "config" })).then(
        ({ routeId }) => kept.add(routeId),
        (error) => {
          if (!(error instanceof PiWebError)) throw error;
          onRefused(name, error);
        },
      );
    }
    for (const id of [...this.#held.keys()]) if (id.startsWith(prefix) && !kept.has(id)) await this.remove(id);
  }

  remove(id: string): Promise<void> {
    return this.#change(() => this.#delete(id));
  }

  /** Changes a schedule that has fired, or with no `next` removes it, unless it has been set anew meanwhile. */
  advance({ routeId, nextRunAt }: EventRoute, next: number | undefined): Promise<void> {
    return this.#change(async () => {
      const held = this.#held.get(routeId);
      if (!held || held.route.nextRunAt !== nextRunAt) return;
      if (next === undefined) return this.#delete(routeId);
      const route = { ...held.route, nextRunAt: new Date(next).toISOString() };
      await this.#save({ ...held, route, iteration: held.iteration + 1 });
    });
  }

  async forgetSession(sessionId: string): Promise<void> {
    await this.refresh();
    for (const { routeId } of this.ofSession(sessionId)) if (!this.find(routeId)?.home) await this.remove(routeId);
  }

  async #checked(routeId: string, input: RouteInput, old: Held | undefined): Promise<Omit<Held, "armedAt">> {
    const { eventType, target, deliverAs = "followUp", origin = "api" } = input;
    const createdAt = old?.route.createdAt ?? new Date().toISOString();
    const route: EventRoute = {
      ...input,
      routeId,
      deliverAs,
      origin,
      ownerUserId: OWNER,
      createdAt,
      nextRunAt: undefined,
    };
    if (eventType.startsWith("time:") && !isSchedule(route))
      throw invalid("eventType", "the time types are time:timer_fired, time:at and time:cron");
    if (isSchedule(route)) route.nextRunAt = nextRunOf(route, old?.route);
    else if (this.events.typeSource) route.params = this.events.typeSource.checkParams(route);

    let home: Held["home"];
    if (target.kind === "spawn") this.events.spawns.describe(target.spec, { field: "target.spec." });
    else {
      const { sessionId } = target;
      const isDefault = sessionId === "default";
      const record = isDefault ? undefined : await this.events.sessions.recordOf(sessionId);
      const isNewHere = !old || sessionIdOf(old.route) !== sessionId;
      if (isNewHere && !record && !isDefault) throw notFound(sessionId);
      if (isNewHere && (this.#bySession.get(sessionId)?.size ?? 0) >= LIMITS.routesPerSession)
        throw new PiWebError("TOO_MANY_REQUESTS", `The session already has ${LIMITS.routesPerSession} routes.`);
      if (eventType === "time:cron" && !isDefault) {
        const { source, path, cwd, trust, model } = record ?? {};
        // Not its `env`, which may hold keys that erasing it is meant to remove.
        home = record ? ({ source, path, cwd, trust, model, env: "{}" } as Held["home"]) : old?.home;
      }
    }
    return { route, home, iteration: old?.iteration ?? 0 };
  }

  #change<T>(work: () => Promise<T>): Promise<T> {
    return this.#changes.add(() =>
      this.events.sessions.host.peers.exclusive("routes", () => this.refresh().then(work)),
    );
  }

  #save({ route, home, iteration }: Omit<Held, "armedAt">): Promise<void> {
    const next_at = route.nextRunAt && !route.disabled ? Date.parse(route.nextRunAt) : null;
    return this.#write({
      id: route.routeId,
      json: JSON.stringify(route),
      home: home ? JSON.stringify(home) : null,
      next_at,
      iteration,
    });
  }

  async #delete(id: string): Promise<void> {
    if (this.#held.has(id)) await this.#write({ id, json: "", home: null, next_at: null, iteration: 0 });
  }

  async #write(change: Omit<EventRouteRow, "version">): Promise<void> {
    const row = { ...change, version: this.#version + 1 };
    await this.events.store.eventRoutes.put(row);
    this.#apply(row);
    this.events.sessions.host.peers.send("all", "routes");
  }

  #apply({ id, json, home, next_at, iteration, version }: EventRouteRow): void {
    if (version <= this.#version) return;
    this.#version = version;
    const old = this.#held.get(id);
    const armedAt = old && !old.route.disabled ? old.armedAt : Date.now();
    this.#hold(
      id,
      json ? { route: JSON.parse(json), home: home ? JSON.parse(home) : undefined, iteration, armedAt } : undefined,
    );
    if (next_at !== null) void this.events.schedules.alarm.ring();
  }

  #hold(id: string, held: Held | undefined): void {
    const old = this.#held.get(id)?.route;
    if (old) {
      this.#index.delete(old);
      const its = this.#bySession.get(sessionIdOf(old));
      if (its?.delete(old) && its.size === 0) this.#bySession.delete(sessionIdOf(old));
    }
    this.events.typeSource?.routeChanged(old, held?.route);
    if (!held) return void this.#held.delete(id);
    const { route } = held;
    this.#held.set(id, held);
    if (!route.disabled && !isSchedule(route)) this.#index.add(route);
    this.#bySession.set(
      sessionIdOf(route),
      (this.#bySession.get(sessionIdOf(route)) ?? new Set<EventRoute>()).add(route),
    );
  }
}

/** Empty for a spawn route. */
export function sessionIdOf({ target }: EventRoute): string {
  return target.kind === "session" ? target.sessionId : "";
}

export function changeable(route: EventRoute): EventRoute {
  if (route.origin !== "config") return route;
  const where = route.name ? "the agent's definition" : "the routes file";
  throw new PiWebError("FORBIDDEN", `This route comes from ${where}. Change it there.`);
}

/** An edit that leaves the timing alone does not restart a timer, nor lose a tick that was missed. */
function nextRunOf(route: EventRoute, old: EventRoute | undefined): string {
  const isSame =
    old?.eventType === route.eventType && JSON.stringify(timingOf(old)) === JSON.stringify(timingOf(route));
  checkCommonParams(route);
  if (isSame && old.nextRunAt && !(old.disabled && route.eventType === "time:cron")) return old.nextRunAt;
  return new Date(nextTime(route, Date.now())).toISOString();
}

function byAge(a: EventRoute, b: EventRoute): number {
  return a.createdAt + a.routeId < b.createdAt + b.routeId ? -1 : 1;
}
