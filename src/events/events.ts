import { setTimeout as sleep } from "node:timers/promises";
import type { AddOn, HostTool } from "../host/add-on.ts";
import { Alarm } from "../host/alarm.ts";
import type { RequestHandlers } from "../host/bridges/bridge.ts";
import type { Session } from "../host/session.ts";
import type { Sessions } from "../host/sessions.ts";
import { agentDirOf } from "../host/source/entry.ts";
import { messageOf, toPiWebError } from "../protocol/errors.ts";
import type { EventRoute, TriggerDef } from "../protocol/events.ts";
import { validate } from "../protocol/validate.ts";
import type { Store } from "../store/store.ts";
import { Answers } from "./answers.ts";
import { Attention } from "./attention.ts";
import { Courier } from "./delivery/courier.ts";
import { Publisher } from "./delivery/publisher.ts";
import { Spawns } from "./delivery/spawns.ts";
import { newId } from "./ids.ts";
import { Links } from "./links.ts";
import { prune } from "./retention.ts";
import { Declared } from "./routes/declared.ts";
import { EventRoutes } from "./routes/routes.ts";
import { Schedules } from "./routes/schedules.ts";
import { isSchedule, TIME_TRIGGERS } from "./routes/time.ts";
import type { EventSettings } from "./settings.ts";
import { AgentEvent, agentTools, publishAs } from "./tools.ts";
import { Webhooks } from "./webhooks/webhooks.ts";

const RUNNER_ID_KEY = "runner-id";
const RING_AGAIN_MS = 1000;
/** Long enough for an editor to finish saving. */
const WAKE_AFTER_SAVE_MS = 200;

/** Whoever declares more types of event than the host's own. */
export interface TypeSource {
  /** With a session, those that it is shown. */
  definitions(session?: Session): TriggerDef[];
  /** The route's params as they are to be stored. Bad ones are refused. */
  checkParams(route: EventRoute): EventRoute["params"];
  /** Whether the route's params let an event through. */
  admits(route: EventRoute, payload: object): boolean;
  routeChanged(before: EventRoute | undefined, after: EventRoute | undefined): void;
}

/** The pipeline from event to route to delivery: its parts, and where they meet the host's sessions. */
export class Events implements AddOn, AsyncDisposable {
  readonly routes = new EventRoutes(this);
  readonly schedules = new Schedules(this);
  readonly declared = new Declared(this);
  readonly webhooks = new Webhooks(this);
  readonly publisher = new Publisher(this);
  readonly spawns = new Spawns(this);
  readonly links = new Links(this);
  readonly answers = new Answers(this);
  readonly attention = new Attention(this);
  readonly store: Store;
  readonly tools: HostTool[];
  /** Where the host listens, once it does. */
  url = "";
  typeSource?: TypeSource;

  readonly #couriers = new WeakMap<Session, Courier>();
  readonly #retention = new Alarm(
    () => prune(this.store.events),
    (error) => this.warn(`Old events could not be deleted yet: ${messageOf(error)}`),
  );
  #wakeDefault?: NodeJS.Timeout;

  private constructor(
    readonly sessions: Sessions,
    readonly settings: EventSettings,
    /** What clients that expect several machines call this host. */
    readonly runnerId: string,
  ) {
    this.store = sessions.host.store;
    this.tools = agentTools(this);
  }

  static async open(sessions: Sessions, settings: EventSettings): Promise<Events> {
    const { meta } = sessions.host.store;
    const runnerId = (await meta.get(RUNNER_ID_KEY)) ?? newId("runner");
    await meta.set(RUNNER_ID_KEY, runnerId);
    const events = new Events(sessions, settings, runnerId);
    await events.routes.load();
    await events.declared.syncFile();
    return events;
  }

  /** Takes up whatever the last host left undone. */
  async start(): Promise<void> {
    await this.declared.settle();
    for (const { session_id, queue, stage } of await this.store.deliveries.unfinished()) {
      if (queue && stage === "queued") this.spawns.admit(queue);
      else this.ring(session_id);
    }
    for (const id of await this.store.deliveries.finishedButOpen()) {
      if (this.routes.ofSession(id).length === 0 && !(await this.store.deliveries.hasBusyChild(id)))
        this.courierOf(await this.sessions.get(id)).closeIfDone();
    }
    for (const alarm of [this.schedules.alarm, this.answers.alarm, this.#retention]) void alarm.ring();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    clearTimeout(this.#wakeDefault);
    const stopped = [this.schedules.alarm, this.answers.alarm, this.spawns.alarm, this.#retention].map((alarm) =>
      alarm.stop(),
    );
    await Promise.all([this.declared.settle(), ...stopped]);
  }

  bridge(session: Session): Courier {
    return this.courierOf(session);
  }

  courierOf(session: Session): Courier {
    const courier = this.#couriers.get(session) ?? new Courier(session, this);
    this.#couriers.set(session, courier);
    return courier;
  }

  requestsOf(session: Session): RequestHandlers {
    return {
      publish_event: ({ event }) => publishAs(session, validate(AgentEvent.strict(), event), this),
      check_subscriptions: ({ subscriptions }) => void this.declared.check(subscriptions),
      ask_parent: ({ type, ...question }) => this.links.askParent(session, type, question),
    };
  }

  async erased(sessionId: string): Promise<void> {
    await this.routes.forgetSession(sessionId);
    await this.answers.cancelAllTo(sessionId);
    for (const queue of await this.store.deliveries.forgetSession(sessionId)) this.spawns.admit(queue);
  }

  /** A sleeping agent is not reloaded, yet its subscriptions must follow its code. */
  codeChanged(dir: string): void {
    if (dir !== agentDirOf(this.sessions.host.settings.sourcePath)) return;
    clearTimeout(this.#wakeDefault);
    const wake = async () => {
      const { lifecycle } = await this.sessions.getDefault();
      if (lifecycle.phase.name === "asleep") lifecycle.wake();
    };
    this.#wakeDefault = setTimeout(wake, WAKE_AFTER_SAVE_MS).unref();
  }

  /** Tells a session that it has a delivery in the store. Nothing waits for this, as it may be in the middle of closing. */
  ring(sessionId: string, { wake = false } = {}): void {
    const tell = async () => {
      const session = await this.sessions.get(sessionId);
      if (wake) await session.resume();
      this.courierOf(session).ring();
    };
    tell().catch(async (error) => {
      const { code, message } = toPiWebError(error);
      if (code === "SHUTTING_DOWN") return;
      if (code === "SESSION_NOT_FOUND") return this.erased(sessionId);
      this.warn(`Session ${sessionId} could not take a delivery yet: ${message}`);
      await sleep(RING_AGAIN_MS, undefined, { ref: false });
      this.ring(sessionId, { wake });
    });
  }

  async definitions(session?: Session): Promise<TriggerDef[]> {
    const webhooks = (await this.webhooks.all()).map(({ eventType, name }) => ({
      type: eventType,
      label: `Webhook ${name}`,
    }));
    return [...TIME_TRIGGERS, ...webhooks, ...(this.typeSource?.definitions(session) ?? [])];
  }

  /** Tells the person who started the host where it can be called, and what it will do by itself. */
  async announce(): Promise<void> {
    const webhooks = (await this.webhooks.all()).filter(({ enabled }) => enabled);
    const schedules = this.routes.all.filter((route) => route.name && isSchedule(route));
    if (webhooks.length + schedules.length === 0) return;
    this.sessions.host.report({
      type: "subscriptions",
      webhooks: webhooks.map(({ name, path, secretEnv }) => ({ name, url: this.url + path, secretEnv })),
      schedules: schedules.map(({ name = "", nextRunAt = "" }) => ({ name, nextRunAt })),
    });
    for (const webhook of webhooks) {
      if (!this.webhooks.secretOf(webhook))
        this.warn(`${webhook.secretEnv} is not set, so the webhook ${webhook.name} refuses every call.`);
    }
  }

  warn(message: string): void {
    this.sessions.host.report({ type: "warning", message });
  }
}
