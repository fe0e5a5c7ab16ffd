import type { AddOn, HostTool } from "../host/add-on.ts";
import { Alarm } from "../host/alarm.ts";
import type { RequestHandlers } from "../host/bridges/bridge.ts";
import type { Session } from "../host/session.ts";
import type { Sessions } from "../host/sessions.ts";
import { agentDirOf } from "../host/source/paths.ts";
import { messageOf } from "../protocol/errors.ts";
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
    () => prune(this.store),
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
    // One that fails is made up for by the next, and by the one before each publish.
    sessions.host.peers.on("routes", () => this.routes.refresh().catch(() => {}));
    sessions.host.peers.on("answers", () => void this.answers.alarm.ring());
  }

  static async open(sessions: Sessions, settings: EventSettings): Promise<Events> {
    const { meta } = sessions.host.store;
    const runnerId = await meta.getOrSet(RUNNER_ID_KEY, newId("runner"));
    const events = new Events(sessions, settings, runnerId);
    await events.routes.load();
    await events.declared.syncFile();
    return events;
  }

  /** The agent's first start is over, so what is stored is what its code declares. */
  async start(): Promise<void> {
    const { peers } = this.sessions.host;
    const attempt = (work: () => Promise<unknown>) => () =>
      work().catch((error) => peers.isReady && this.warn(`Events could not be taken up yet: ${messageOf(error)}`));
    await this.declared.settle();
    peers.on(
      "leading",
      attempt(() => this.#lead()),
    );
    peers.on(
      "sweep",
      attempt(() => this.#sweep()),
    );
    peers.on(
      "host_gone",
      attempt(() => this.routes.refresh()),
    );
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
      publish_event: ({ event, sender }) => publishAs(session, validate(AgentEvent.strict(), event), this, sender),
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
    const wake = () => {
      const { lifecycle } = this.sessions.peek(this.sessions.defaultId ?? "") ?? {};
      if (lifecycle?.phase.name === "asleep") lifecycle.wake();
    };
    this.#wakeDefault = setTimeout(wake, WAKE_AFTER_SAVE_MS).unref();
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

  async #lead(): Promise<void> {
    const { deliveries } = this.store;
    for (const alarm of [this.schedules.alarm, this.#retention]) void alarm.ring();
    for (const id of await deliveries.finishedButOpen()) {
      if (this.routes.ofSession(id).length === 0 && !(await deliveries.hasBusyChild(id)))
        this.courierOf(await this.sessions.get(id)).closeIfDone();
    }
  }

  /** Takes up whatever a host left undone. */
  async #sweep(): Promise<void> {
    for (const { session_id, queue, stage } of await this.store.deliveries.unfinished()) {
      if (queue && stage === "queued") this.spawns.admit(queue);
      else this.sessions.ring(session_id);
    }
    this.sessions.host.peers.send("all", "answers");
  }

  warn(message: string): void {
    this.sessions.host.report({ type: "warning", message });
  }
}
