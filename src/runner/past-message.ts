import type { Message } from "@earendil-works/pi-ai";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { PastMessage } from "../protocol/agent.ts";

const NOTHING = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

/** As pi would have stored it. A system message adds to the agent's own prompt. */
export function toPiMessage({ role, text, images = [] }: PastMessage, { model }: AgentSession): Message {
  const timestamp = Date.now();
  if (role === "system") return { role, content: text, timestamp };
  const content = [{ type: "text" as const, text }];
  if (role === "user") return { role, content: [...content, ...images], timestamp };
  const { api = "", provider = "", id = "" } = model ?? {};
  const usage = { ...NOTHING, totalTokens: 0, cost: { ...NOTHING, total: 0 } };
  return { role, content, api, provider, model: id, usage, stopReason: "stop", timestamp };
}
