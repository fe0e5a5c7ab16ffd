import type { Session } from "../host/session.ts";
import { PiWebError } from "../protocol/errors.ts";
import type { EventSource, Published, SpawnSpec } from "../protocol/events.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { SessionRow } from "../store/tables.ts";

import { withoutHeaders } from "./delivery/message.ts";
import type { PublishRequest } from "./delivery/publisher.ts";
import type { Events } from "./events.ts";

export const SUMMARY_CHARS = 4000;
const CHILDREN_AT_ONCE = 8;
const EXIT_CODES = { completed: 0, error: 1, killed: 130 };
const USAGE_LIMIT = /\b429\b|usage.limit|rate.limit|quota|billing|credit/i;

type ToParent = Pick<PublishRequest, "payload" | "fullOutput" | "summary" | "fireId" | "responseContract">;

/** What passes between a session and those that it spawns. All of it is events, and so survives whatever they do. */
export class Links {
  constructor(private readonly events: Events) {}

  /** The session that `session` means by `id`, if it may act on it: itself, its parent or a child. */
  async reach({ record }: Session, id = record.id): Promise<SessionRow> {
    const other = await this.events.sessions.recordOf(id);
    if (other && [record.id, record.parent_id].includes(id)) return other;
    if (other?.parent_id === record.id) return other;
    throw new PiWebError("FORBIDDEN", `"${id}" is not this session, its parent or one of its children.`);
  }

  /** The depth of an event that the session publishes now. */
  nextDepth(session: Session): number {
    const depth = this.events.courierOf(session).depth + 1;
    if (depth < LIMITS.eventDepth) return depth;
    throw new PiWebError(
      "CHAIN_TOO_DEEP",
      `${LIMITS.eventDepth} events in a row have each caused the next, so the chain ends here.`,
    );
  }

  /** Starts a session on a task as soon as its parent has room for another child at work, or gives it to `resumeId`. */
  async spawn(
    prompt: string,
    spec: SpawnSpec,
    {
      parent,
      depth,
      fireId,
      resumeId,
      sender,
    }: { sender?: string; parent?: SessionRow; depth?: number; fireId?: string; resumeId?: string },
  ): Promise<string> {
    const session = this.events.spawns.describe(spec, { parent, preview: prompt, field: "" });
    const spawn = { session, queue: `children of ${parent?.id ?? "the host"}`, slots: CHILDREN_AT_ONCE };
    const to = resumeId ? ({ sessionId: resumeId, offline: "wake" } as const) : { sessionId: session.id, spawn };
    const { deliveries } = await this.events.publisher.publish({
      type: "lifecycle:task",
      payload: { prompt },
      summary: session.preview ?? undefined,
      source: parent ? sourceOf(parent) : { kind: "api", id: "spawn", name: sender, auth: "host" },
      fireId: fireId && `spawn:${fireId}`,
      direct: { ...to, deliverAs: "followUp", prompt: withoutHeaders(prompt) },
      depth,
    });
    return deliveries[0]?.sessionId ?? session.id;
  }

  /** A parent's word is an instruction. A child may have read anything, so its word is data. */
  async send(from: Session, to: SessionRow, message: string): Promise<void> {
    const isToChild = to.parent_id === from.id;
    await this.events.publisher.publish({
      type: "lifecycle:message",
      payload: { message },
      source: sourceOf(from.record),
      direct: {
        sessionId: to.id,
        deliverAs: "steer",
        offline: isToChild ? "wake" : "wait",
        prompt: isToChild ? withoutHeaders(message) : undefined,
      },
      depth: this.nextDepth(from),
    });
  }

  /** Returns the id of the event, whose answer the child's tool waits for. */
  async askParent(child: Session, type: string, question: ToParent): Promise<string> {
    const responseContract = { ttlMs: this.events.settings.parentMs };
    const asked = await this.#toParent(child, type, { ...question, responseContract });
    if (!asked) throw new PiWebError("SESSION_NOT_FOUND", "The parent session has been erased, so nobody can answer.");
    return asked.eventId;
  }

  /** Tells the parent, if there is one, that the child has nothing left to do. `key` makes a repeat harmless. */
  async reportEnd(
    child: Session,
    { exitReason, text, key }: { exitReason: keyof typeof EXIT_CODES; text: string; key: string },
  ) {
    const { parent_id } = child.record;
    if (parent_id === null || !(await this.events.sessions.recordOf(parent_id))) return;
    const summary = text.slice(0, SUMMARY_CHARS).toWellFormed();
    const name = `${child.id}-${key}`;
    if (exitReason === "error" && USAGE_LIMIT.test(text))
      await this.#toParent(child, "session_error", { payload: { message: summary }, fireId: `limit:${name}` });
    await this.#toParent(child, "session_complete", {
      payload: { summary, exitReason, exitCode: EXIT_CODES[exitReason], sessionId: child.id },
      fullOutput: summary.length < text.length ? text : undefined,
      fireId: `${exitReason}:${name}`,
      // A parent that has read good news and said nothing is no case for a person.
      responseContract: { ttlMs: this.events.settings.parentMs, escalate: exitReason === "error" },
    });
  }

  /** Like a call that returns, it goes back to the parent's depth: a parent may run any number of children in turn. */
  async #toParent(child: Session, type: string, event: ToParent): Promise<Published | undefined> {
    const { parent_id } = child.record;
    if (parent_id === null || !(await this.events.sessions.recordOf(parent_id))) return undefined;
    return this.events.publisher.publish({
      ...event,
      type: `lifecycle:${type}`,
      summary: event.summary?.slice(0, 200).toWellFormed(),
      source: sourceOf(child.record),
      direct: { sessionId: parent_id, deliverAs: "steer", offline: "wait" },
      depth: Math.max(0, this.events.courierOf(child).depth - 1),
      neverRefuse: true,
    });
  }
}

export function sourceOf({ id, name, preview }: SessionRow, auth: EventSource["auth"] = "host"): EventSource {
  return { kind: "session", id, name: name || preview || undefined, auth };
}
