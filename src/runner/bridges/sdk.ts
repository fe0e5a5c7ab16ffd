import type { EventBus } from "@earendil-works/pi-coding-agent";
import {
  type ApprovalDecision,
  type ApprovalRequest,
  CHANNELS,
  type PizzaPiHostInfo,
} from "../../kit/extension-sdk.ts";
import type { Approval, Trigger } from "../../protocol/agent.ts";
import { eventBusOf, pi } from "../pi.ts";
import type { Bridge, BridgeContext } from "./bridge.ts";

const HOST: PizzaPiHostInfo = {
  apiVersion: 1,
  capabilities: ["services", "agents", "rules", "mcp", "panels", "triggers", "sigils", "serviceMessages"],
};
const REJECTED: ApprovalDecision = { action: "reject", approved: false };

/** The host's end of the extension SDK, on `pi.events`. */
export function sdkBridge(context: BridgeContext): Bridge {
  const { channel } = context;
  const served = new WeakSet<EventBus>();
  let current: EventBus | undefined;

  async function approve(request: ApprovalRequest): Promise<ApprovalDecision> {
    const approval = toApproval(request);
    const { value: action, edits } =
      (await context.dialogs.ask("approval", { ...approval, options: approval.actions.map(({ id }) => id) })) ?? {};
    return action === undefined ? REJECTED : { action, approved: action === "approve", ...(edits && { edits }) };
  }

  function serve(bus: EventBus): EventBus {
    if (served.has(bus)) return bus;
    served.add(bus);
    bus.on(CHANNELS.probe, (probe) => Object(probe).respond(structuredClone(HOST)));
    bus.on(CHANNELS.toService, (message) => {
      const { serviceId, type, payload } = Object(message);
      channel.notify("service_message", { message: { serviceId, type, payload } });
    });
    bus.on(CHANNELS.approval, async (asked) => {
      const { request, respond } = Object(asked);
      const decision = await approve(request).catch((error) => console.error("An approval could not be shown:", error));
      respond(decision ?? REJECTED);
    });
    return bus;
  }

  return {
    prepare({ additions }) {
      additions.createEventBus = () => serve(pi.createEventBus());
    },
    attach(session) {
      // That of a runtime factory is first seen here.
      current = eventBusOf(session);
      if (current) serve(current).emit(CHANNELS.ready, structuredClone(HOST));
      session.subscribe((event) => {
        const message = (event.type === "message_start" ? event.message : {}) as {
          trigger?: Trigger;
          content?: unknown;
        };
        const { trigger } = message;
        if (!trigger || trigger.retry || trigger.type.startsWith("pizzapi:")) return;
        // A listener that passes the event on in its own words means one turn, not a second.
        const said = context.extensions.messagesSentBy(() =>
          current?.emit(trigger.type, structuredClone(trigger.payload)),
        );
        if (said.length > 0)
          message.content = said.flatMap((content) =>
            typeof content === "string" ? { type: "text" as const, text: content } : content,
          );
      });
    },
    commands: { service_message: ({ message }) => current?.emit(CHANNELS.fromService, message) },
  };
}

/** Both ways of writing a request become one. What a person is to judge is shown whole, whatever its type. */
function toApproval({
  title,
  message,
  description,
  toolName,
  icon,
  fields = [],
  actions = [],
}: ApprovalRequest): Approval {
  const show = (value: unknown) => (typeof value === "string" ? value : (JSON.stringify(value, null, 2) ?? ""));
  const optional = (value: unknown) => (value === undefined ? undefined : show(value));
  return {
    title: show(title),
    message: optional(message ?? description),
    toolName: optional(toolName),
    icon: optional(icon),
    fields: fields.map((field) => {
      const { name, key = name, label = key, value, editable, multiline } = Object(field);
      return { key: show(key), label: show(label), value: show(value), editable: !!editable, multiline: !!multiline };
    }),
    actions: (actions.length > 0 ? actions : ["approve", "reject"]).map((action) => {
      const { id, label, style } =
        typeof action === "string" ? { id: action, label: undefined, style: undefined } : action;
      const usual = id === "approve" ? "primary" : id === "reject" ? "danger" : "default";
      return {
        id: show(id),
        label: show(label ?? id.replace(/^./, (first) => first.toUpperCase())),
        style: style ?? usual,
      };
    }),
  };
}
