import { type AgentDefinition, EVENTS_SEAM_KEY, type publishEvent, type ToolDefinition } from "../../kit/index.ts";
import type { HostToolSpec } from "../../protocol/agent.ts";
import { messageOf, PiWebError } from "../../protocol/errors.ts";
import { toExactJson } from "../../protocol/json.ts";
import type { HostLink } from "../host-link.ts";
import { DefinitionError } from "../load-error.ts";
import { findModel } from "../models.ts";
import { type Bridge, type BridgeContext, jsonResult } from "./bridge.ts";

/** Lets the agent publish events, and offers it the tools that the host runs. */
export function eventsBridge(context: BridgeContext): Bridge {
  const { host, request } = context;
  if (!request.hosted) return {};
  const publish: typeof publishEvent = async (event) =>
    host.ask("publish_event", { event: JSON.parse(toExactJson(event)) });
  Object.assign(globalThis, { [EVENTS_SEAM_KEY]: publish });

  const toTool = ({ name, description, parameters }: HostToolSpec): ToolDefinition => ({
    name,
    label: name.replaceAll("_", " "),
    description,
    parameters,
    async execute(_callId, params) {
      const args = Object(params);
      // Only pi knows the models, and a child with an unknown one would fail long after this call.
      if (name === "spawn_session" && args.model)
        findModel(context.session.modelRuntime, { provider: args.model.provider, modelId: args.model.id });
      return jsonResult(await host.ask("host_tool", { name, args }));
    },
  });
  return { tools: request.hosted.tools.map(toTool) };
}

/** The host has the schemas. Asking it during the load makes a bad subscription fail as a syntax error does. */
export async function checkSubscriptions({ subscriptions }: AgentDefinition, host: HostLink): Promise<void> {
  if (!subscriptions) return;
  try {
    await host.ask("check_subscriptions", { subscriptions: JSON.parse(toExactJson(subscriptions)) });
  } catch (error) {
    const at = error instanceof PiWebError ? Number(error.details.fields?.[0]?.split(".")[1]) : 0;
    const name = subscriptions[at]?.name;
    throw new DefinitionError(messageOf(error), typeof name === "string" && name ? name : "subscriptions");
  }
}
