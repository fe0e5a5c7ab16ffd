import type { AssistantMessage, Message } from "@earendil-works/pi-ai";
import type { ModelRuntime } from "@earendil-works/pi-coding-agent";
import type { Model } from "../kit/index.ts";
import { SCRIPTED_MODEL_VARIABLE, STUB_PROVIDER } from "../protocol/constants.ts";
import { messageOf } from "../protocol/errors.ts";
import { ai } from "./pi.ts";

/** Adds the offline model to `models`. */
export function addStubModel(models: ModelRuntime): Promise<Model> {
  const baseUrl = process.env[SCRIPTED_MODEL_VARIABLE];
  return baseUrl ? addScriptedModel(models, baseUrl) : addEchoModel(models);
}

/** It echoes, and calls a tool when told `call NAME {json}`. */
export async function addEchoModel(models: ModelRuntime): Promise<Model> {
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

/** Under test, the offline model is the test's own server. */
async function addScriptedModel(models: ModelRuntime, baseUrl: string): Promise<Model> {
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const model = { id: "scripted", name: "Scripted", reasoning: true, cost, contextWindow: 1e9, maxTokens: 1e6 };
  models.registerProvider(STUB_PROVIDER, {
    baseUrl,
    api: "openai-completions",
    apiKey: "none",
    models: [{ ...model, input: ["text", "image"] }],
  });
  await models.refresh({ providers: [STUB_PROVIDER], allowNetwork: false });
  return models.getModel(STUB_PROVIDER, model.id) as Model;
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
