import * as z from "zod";
import { type HostTool, hostTool } from "../host/add-on.ts";
import type { Session } from "../host/session.ts";
import { StreamingBehavior } from "../protocol/agent.ts";
import { SUBAGENT_VARIABLE } from "../protocol/constants.ts";
import { PiWebError } from "../protocol/errors.ts";
import {
  Answer,
  EventInput,
  type EventRoute,
  EventType,
  Id,
  type Published,
  Selection,
  SpawnSpec,
} from "../protocol/events.ts";
import { formatBytes, LIMITS } from "../protocol/limits.ts";
import { invalid } from "../protocol/validate.ts";
import type { Events } from "./events.ts";
import { sourceOf } from "./links.ts";
import { changeable, sessionIdOf } from "./routes/routes.ts";

const sessionId = Id.optional().describe("This session by default; or its parent, or a child");
const text = z.string().max(LIMITS.eventTextChars).regex(/\S/, "must not be blank");
const triggerId = Id.describe("The id after trigger: in the event's first line");
const Which = z.object({
  subscriptionId: Id.optional(),
  triggerType: EventType.optional().describe("Without subscriptionId: all of the session's of this type"),
  sessionId,
});

export const AgentEvent = EventInput.extend({
  sessionId: Id.optional().describe("This session, its parent or a child, to get it whatever the routes say"),
  deliverAs: StreamingBehavior.optional().describe("With sessionId; steer by default"),
});

/** Publishes as a session, which cannot speak for the host, a schedule or a webhook. */
export async function publishAs(
  session: Session,
  input: z.output<typeof AgentEvent>,
  events: Events,
  sender?: string,
): Promise<Published> {
  const { sessionId, deliverAs = "steer", ...event } = input;
  assertUnreserved(event.type);
  if (Buffer.byteLength(JSON.stringify(event.payload)) > LIMITS.bodyBytes)
    throw invalid("payload", `is larger than ${formatBytes(LIMITS.bodyBytes)}`);
  const target = sessionId === undefined ? undefined : await events.links.reach(session, sessionId);
  return events.publisher.publish({
    ...event,
    source: { ...sourceOf(session.record, "session"), ...(sender && { name: sender }) },
    direct: target && { sessionId: target.id, deliverAs, offline: target.parent_id === session.id ? "wake" : "wait" },
    depth: events.links.nextDepth(session),
  });
}

export function assertUnreserved(type: string): void {
  if (/^(lifecycle|time|webhook|pizzapi):/.test(type))
    throw invalid("type", "lifecycle, time, webhook and pizzapi events are the host's to publish");
}

/** What agents do with events. Each acts only on the session itself, its parent and its children. */
export function agentTools(events: Events): HostTool[] {
  const { links, routes, answers, store } = events;

  async function chosen(which: z.output<typeof Which>, session: Session): Promise<EventRoute[]> {
    const { subscriptionId, triggerType } = which;
    await routes.refresh();
    if (subscriptionId !== undefined) {
      const route = routes.find(subscriptionId)?.route;
      if (route) await links.reach(session, sessionIdOf(changeable(route)) || subscriptionId);
      return route ? [route] : [];
    }
    if (triggerType === undefined) throw invalid("subscriptionId", "give this or triggerType");
    const { id } = await links.reach(session, which.sessionId);
    return routes.ofSession(id).filter(({ eventType, origin }) => eventType === triggerType && origin !== "config");
  }

  async function ownDelivery(id: string, session: Session) {
    const row = await store.deliveries.get(id);
    if (row?.session_id !== session.id) throw new PiWebError("NOT_FOUND", `This session was sent no trigger "${id}".`);
    return row;
  }

  return [
    hostTool(
      "list_available_triggers",
      "List the event types that can be subscribed to, with their params.",
      z.object({ sessionId }),
      async (args, session) => {
        const subscribed = routes
          .ofSession((await links.reach(session, args.sessionId)).id)
          .map(({ eventType }) => eventType);
        return {
          triggers: (await events.definitions(session)).map((one) => ({
            ...one,
            subscribed: subscribed.includes(one.type),
          })),
        };
      },
    ),

    hostTool(
      "list_runner_triggers",
      "List a session's subscriptions, and the routes that listen for the whole host.",
      z.object({ sessionId }),
      async (args, session) => ({
        sessionLocal: routes.ofSession((await links.reach(session, args.sessionId)).id).map(summarize),
        runnerGlobal: [...routes.ofSession(""), ...routes.ofSession("default")].map(summarize),
      }),
    ),

    hostTool(
      "subscribe_trigger",
      "Have events of a type sent to a session as messages. To act later, subscribe to time:timer_fired {duration}, time:at {at} or time:cron {cron, timezone}, with a message param that says what to do.",
      z.object({ triggerType: EventType, sessionId, ...Selection.shape }),
      async ({ triggerType, sessionId, ...selection }, session) => {
        const target = { kind: "session", sessionId: (await links.reach(session, sessionId)).id } as const;
        assertNoOrders(target.sessionId, selection.params, session);
        return summarize(await routes.create({ eventType: triggerType, target, ...selection }, "agent"));
      },
    ),

    hostTool(
      "update_trigger_subscription",
      "Replace a subscription's params, filters or filterMode.",
      Which.extend(Selection.shape),
      async ({ subscriptionId, triggerType, sessionId, ...changes }, session) => {
        const found = await chosen({ subscriptionId, triggerType, sessionId }, session);
        for (const route of found) assertNoOrders(sessionIdOf(route), changes.params, session);
        if (found.length === 0) throw new PiWebError("NOT_FOUND", "There is no such subscription.");
        return {
          updated: (await Promise.all(found.map(({ routeId }) => routes.update(routeId, changes)))).map(summarize),
        };
      },
    ),

    hostTool("unsubscribe_trigger", "End a subscription or schedule.", Which, async (which, session) => {
      const removed = (await chosen(which, session)).map(({ routeId }) => routeId);
      for (const id of removed) await routes.remove(id);
      return { ok: true, removed };
    }),

    hostTool(
      "publish_event",
      "Publish an event, of a type such as orders:created, to whoever subscribes to it.",
      AgentEvent.omit({ fireId: true, responseContract: true }),
      async (event, session) => {
        const { eventId, deliveries } = await publishAs(session, event, events);
        return { eventId, deliveries: deliveries.length };
      },
    ),

    hostTool(
      "respond_to_trigger",
      "Answer a trigger that requires a response. For a finished child, ack closes it and followUp sends it your response as more work.",
      z.object({
        triggerId,
        response: text,
        action: Answer.shape.action.describe("approve, cancel, edit, ack or followUp"),
      }),
      async ({ triggerId, ...answer }, session) => {
        const row = await ownDelivery(triggerId, session);
        return { ok: true, relayed: await answers.respond(row, answer) };
      },
    ),

    hostTool(
      "escalate_trigger",
      "Hand a trigger that you cannot answer to a person. Their answer goes to whoever asked.",
      z.object({ triggerId, context: text.optional().describe("What the person needs to know") }),
      async ({ triggerId, context = "" }, session) => ({
        ok: true,
        escalationId: await answers.escalate(session, await ownDelivery(triggerId, session), context),
      }),
    ),

    hostTool(
      "send_message",
      "Send a message to a child, to all active children or to the parent. It reaches work in progress at its next step.",
      z.object({
        message: text,
        sessionId: Id.optional().describe("One child"),
        target: z.enum(["parent", "children"]).optional(),
      }),
      async ({ message, sessionId, target }, session) => {
        const { id, parent_id } = session.record;
        if ((sessionId === undefined) === (target === undefined) || sessionId === id)
          throw invalid("sessionId", "give either another session's id or a target");
        if (target === "parent" && parent_id === null) throw invalid("target", "this session has no parent");
        const recipients =
          target === "children"
            ? (await store.sessions.list({ parent: id, limit: 1e9 })).filter(({ stopped }) => !stopped)
            : [await links.reach(session, sessionId ?? parent_id ?? "")];
        for (const recipient of recipients) await links.send(session, recipient, message);
        return { sentTo: recipients.map((recipient) => recipient.id) };
      },
    ),

    hostTool(
      "spawn_session",
      "Start a child session on a task, and return at once. It sees only the prompt. Its questions and its result come to you as triggers, so end your turn instead of waiting.",
      z.object({
        prompt: text,
        agent: Id.optional().describe("A role, if the system prompt lists any"),
        ...SpawnSpec.omit({ promptTemplate: true, concurrency: true }).shape,
      }),
      async ({ prompt, agent, ...spec }, session) => {
        const { record } = session;
        // A parent that has a role hands that on, so a child is no way out of it.
        const env = JSON.stringify({ [SUBAGENT_VARIABLE]: agent, ...JSON.parse(record.env) });
        const sessionId = await links.spawn(prompt, spec, {
          parent: { ...record, env },
          depth: links.nextDepth(session),
        });
        return { sessionId, shareUrl: `${events.url}/s/${sessionId}` };
      },
    ),
  ];
}

/** A schedule's message is an instruction, and what a child says to its parent is only ever data. */
function assertNoOrders(targetId: string, params: EventRoute["params"], { record }: Session): void {
  if (targetId === record.parent_id && params?.message !== undefined)
    throw invalid("params.message", "a child cannot instruct its parent. Use label");
}

function summarize({ routeId, eventType, params, filters, filterMode = "and", nextRunAt, disabled }: EventRoute) {
  return {
    subscriptionId: routeId,
    triggerType: eventType,
    source: eventType.split(":")[0],
    params,
    filters,
    filterMode,
    nextRunAt,
    disabled,
  };
}
