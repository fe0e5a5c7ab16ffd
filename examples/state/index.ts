import { Type } from "@earendil-works/pi-ai";
import { defineTool } from "@earendil-works/pi-coding-agent";
import { defineAgent, getAgentState, getSessionState } from "pi-web-runner/kit";

// A person can change the same counter: POST /api/sessions/default/state {"key":"count","value":10}
const increment = defineTool({
  name: "increment",
  label: "Increment",
  description: "Add one to this session's counter.",
  parameters: Type.Object({}),
  async execute() {
    const state = getSessionState();
    const count = (state.get<number>("count") ?? 0) + 1;
    state.set("count", count);
    const total = await getAgentState().update<number>("total", (sum = 0) => sum + 1);
    return {
      content: [{ type: "text", text: `The counter is ${count}. All sessions have added ${total}.` }],
      details: {},
    };
  },
});

export default defineAgent({
  systemPrompt: "You look after a counter that the user can change too. Use increment when asked to count.",
  noTools: "builtin",
  customTools: [increment],
});
