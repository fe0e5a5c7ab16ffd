import type { AssistantMessage, Message } from "@earendil-works/pi-ai";
import type { ModelRuntime } from "@earendil-works/pi-coding-agent";
import type { Model } from "../kit/index.ts";
import { STUB_PROVIDER } from "../protocol/constants.ts";
import { messageOf } from "../protocol/errors.ts";
import { ai } from "./pi.ts";

/** Adds the offline model to `models`. It echoes, and calls a tool when told `call NAME {json}`. */
export async function addStubModel(models: ModelRuntime): Promise<Model> {
  const faux = ai.fauxProvider({
    provider: STUB_PROVIDER,
    api: "stub",
    models: [{ id: "echo", name: "Offline echo" }],
  });
  const respond = (context: { messages: readonly Message[] }) => {
    faux.appendResponses([respond]);
    return replyTo(context.messages.findLast((message) => message.role !== "system"));
  };
  faux.setResponses([respond]);
  models.registerNativeProvider(faux.provider);
  await models.refresh({ providers: [faux.provider.id], allowNetwork: false });
  return faux.getModel();
}

function replyTo(message: Message | undefined): AssistantMessage {
  const content = message?.content ?? "";
  const text =
    typeof content === "string" ? content : content.map((part) => ("text" in part ? part.text : "")).join("");
  if (message?.role === "toolResult") return ai.fauxAssistantMessage(`${message.toolName} returned: ${text}`);

  const [, name, json = "{}"] = /^call ([\w.-]+)(?:\s+(\{[\s\S]*))?$/m.exec(text.trim()) ?? [];
  if (!name) return ai.fauxAssistantMessage(`You said: ${text}`);
  try {
    return ai.fauxAssistantMessage(ai.fauxToolCall(name, JSON.parse(json)), { stopReason: "toolUse" });
  } catch (error) {
    return ai.fauxAssistantMessage(`The arguments for ${name} are not JSON: ${messageOf(error)}`);
  }
}
