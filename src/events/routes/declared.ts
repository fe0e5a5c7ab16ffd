import { hash } from "node:crypto";
import PQueue from "p-queue";
import * as z from "zod";
import type { Session } from "../../host/session.ts";
import { readTextFile } from "../../host/source/text-file.ts";
import { StreamingBehavior } from "../../protocol/agent.ts";
import { messageOf, PiWebError } from "../../protocol/errors.ts";
import { EventType, Id, RouteInput, Selection, SpawnSpec, Template } from "../../protocol/events.ts";
import { invalid, validate } from "../../protocol/validate.ts";
import type { Events } from "../events.ts";
import { eventTypeOf } from "../webhooks/webhooks.ts";
import { nextTime } from "./time.ts";

const Subscription = z.strictObject({
  name: z
    .string()
    .max(100)
    .regex(/^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/, "must be lowercase letters, digits and hyphens"),
  on: z
    .string()
    .refine(
      (on) => on === "webhook" || EventType.safeParse(on).success,
      'must be "webhook" or an event type such as time:cron',
    ),
  prompt: Template.optional(),
  ...Selection.shape,
  deliverAs: StreamingBehavior.optional(),
  spawn: z.preprocess((spawn) => (spawn === true ? {} : spawn || undefined), SpawnSpec.optional()).optional(),
  cron: z.string().optional(),
  timezone: z.string().optional(),
  secretEnv: Id.optional(),
  events: z.array(Id).optional(),
});
type Subscription = z.infer<typeof Subscription>;

const Definition = z.object({ subscriptions: z.array(Subscription).default([]) });
const RoutesFile = z.object({ routes: z.array(RouteInput) });
const ONLY_ON = { cron: "time:cron", timezone: "time:cron", secretEnv: "webhook", events: "webhook" } as const;

/** Keeps the routes and webhooks that files declare as the files have them: the agent's definition, and a routes file. */
export class Declared {
  readonly #known = Promise.withResolvers<void>();
  readonly #syncs = new PQueue({ concurrency: 1 });
  #synced?: string;

  /** Until the agent has first loaded or failed to, what is stored may have been removed from its code. */
  readonly known = this.#known.promise;

  constructor(private readonly events: Events) {}

  /** Refuses what could not be synced, naming the field. */
  check(declared: unknown): Subscription[] {
    const { subscriptions } = validate(Definition, { subscriptions: declared });
    for (const [at, one] of subscriptions.entries()) {
      const field = (name: string) => `subscriptions.${at}.${name}`;
      if (subscriptions.findIndex(({ name }) => name === one.name) < at) throw invalid(field("name"), "is used twice");
      for (const [name, on] of Object.entries(ONLY_ON))
        if (name in one && one.on !== on) throw invalid(field(name), `is only for on: "${on}"`);
      if (one.on.startsWith("time:") && one.on !== "time:cron")
        throw invalid(field("on"), "must recur, as it is set again at each start: use time:cron");
      if (one.spawn) this.events.spawns.describe(one.spawn, { field: field("spawn.") });
      try {
        if (one.on === "time:cron") nextTime(toRoute(one), Date.now());
      } catch (error) {
        throw new PiWebError("VALIDATION_FAILED", messageOf(error).replace("params.", field("")), {
          fields: [field("cron")],
        });
      }
    }
    return subscriptions;
  }

  /** A session has started. Only the command's agent, in the command's environment, speaks for the host. */
  async follow({ record, agent, host, bridges }: Session): Promise<void> {
    if (record.source === host.settings.source.name) {
      if (record.env === "{}") await this.#syncs.add(() => this.#sync(agent.subscriptions));
    } else if (agent.subscriptions) {
      bridges.log.host("warn", "Subscriptions are ignored, as this is not the agent that the command serves.");
    }
  }

  /** The agent's first start is over, one way or the other. */
  async settle(): Promise<void> {
    await this.#syncs.onIdle();
    this.#known.resolve();
  }

  async syncFile(): Promise<void> {
    const file = this.events.settings.routesFile;
    const wanted = new Map<string, RouteInput>();
    try {
      const text = file ? readTextFile(file) : '{"routes":[]}';
      if (text === undefined) throw new Error("there is no such file");
      for (const route of validate(RoutesFile, JSON.parse(text)).routes) {
        if (route.eventType.startsWith("time:") && route.eventType !== "time:cron")
          throw new Error(`${route.eventType} would be set again at each start. Use time:cron`);
        wanted.set(hash("sha1", route.routeId ?? JSON.stringify(route)).slice(0, 12), { ...route, name: undefined });
      }
    } catch (error) {
      throw new Error(`Cannot use the routes file ${file}: ${messageOf(error)}`);
    }
    await this.events.routes.sync("rt_file_", wanted, (name, error) =>
      this.events.warn(`The route for ${wanted.get(name)?.eventType} in ${file} is left out. ${messageOf(error)}`),
    );
  }

  async #sync(declared: unknown): Promise<void> {
    const { routes, webhooks } = this.events;
    const json = JSON.stringify(declared ?? []);
    if (json === this.#synced) return;
    const subscriptions = this.check(declared);
    const onRefused = (name: string, error: unknown) =>
      this.events.warn(`The subscription ${name} is left out. ${messageOf(error)}`);
    const hooks = subscriptions.filter(({ on }) => on === "webhook");
    const refused = await webhooks.sync(
      hooks.map(({ name, secretEnv, events }) => ({ name, secretEnv, eventFilter: events })),
      onRefused,
    );
    const wanted = subscriptions.filter(({ name }) => !refused.includes(name));
    await routes.sync("rt_agent_", new Map(wanted.map((one) => [one.name, toRoute(one)])), onRefused);
    this.#synced = json;
    await this.events.announce();
  }
}

function toRoute({
  name,
  on,
  prompt,
  spawn,
  cron,
  timezone,
  params,
  filters,
  filterMode,
  deliverAs,
}: Subscription): RouteInput {
  return {
    name,
    eventType: on === "webhook" ? eventTypeOf(name) : on,
    target: spawn ? { kind: "spawn", spec: spawn } : { kind: "session", sessionId: "default", offlinePolicy: "wake" },
    params: on === "time:cron" ? { ...params, cron, timezone } : params,
    promptTemplate: prompt,
    filters,
    filterMode,
    deliverAs,
  };
}
