import { type ExtensionProvider, getAgentState } from "pi-web-runner/kit";

const state = getAgentState();
const recall = async () => (await state.get<string[]>("memories")) ?? [];

export default {
  id: "memory",
  capabilities: ["context", "metadata", "ui-panel"],
  sessionMetadataCards: [{ id: "count", label: "Memory", source: { type: "api" } }],
  init() {},
  dispose() {},

  async onBeforeAgentStart({ prompt }) {
    const [, fact] = /^remember that (.+)/i.exec(prompt) ?? [];
    if (fact) await state.update<string[]>("memories", (facts = []) => [...facts, fact].slice(-50));
    return (await recall()).map((one) => ({ text: `The user once said: ${one}`, dedupeKey: one, summary: "A memory" }));
  },

  getSessionMetadata: async () => ({ remembered: (await recall()).length }),
} satisfies ExtensionProvider;
