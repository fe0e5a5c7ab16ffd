import { Type } from "@earendil-works/pi-ai";
import { defineTool } from "@earendil-works/pi-coding-agent";
import { defineAgent, getSessionState } from "pi-web-runner/kit";

const greet = defineTool({
  name: "greet",
  label: "Greet",
  description: "Greet someone by name, and count how many people this session has greeted.",
  parameters: Type.Object({ name: Type.String({ description: "Who to greet" }) }),
  async execute(_callId, { name }) {
    const state = getSessionState();
    const greeted = (state.get<number>("greeted") ?? 0) + 1;
    state.set("greeted", greeted);
    return { content: [{ type: "text", text: `Hello, ${name}! You are visitor ${greeted}.` }], details: { greeted } };
  },
});

export default defineAgent({
  systemPrompt: "You welcome visitors. When someone gives their name, or sends /greet and a name, use the greet tool.",
  noTools: "builtin",
  customTools: [greet],
  slashCompletions: [{ name: "greet", description: "Greet someone" }],
});
