import { Type } from "@earendil-works/pi-ai";
import { defineTool } from "@earendil-works/pi-coding-agent";
import { defineAgent, getAgentState, getSessionState } from "pi-web-runner/kit";

function addOne(): number {
  const state = getSessionState();
  const count = (state.get<number>("count") ?? 0) + 1;
  state.set("count", count);
  return count;
}

const increment = defineTool({
  name: "increment",
  label: "Increment",
  description: "Add one to this session's counter.",
  parameters: Type.Object({}),
  async execute() {
    const count = addOne();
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
  // A person changes the same counter from the panel, or with POST /api/sessions/default/state.
  panel: "./panel",
  routes: [{ name: "add", methods: ["POST"], handler: addOne }],
});
