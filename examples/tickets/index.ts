import { defineMinimalAgent } from "pi-web-runner/kit";

// The service in .pizzapi/services comes with this folder.
export default defineMinimalAgent({
  systemPrompt: "You are a help desk. Refer to a ticket as [[ticket:ID]].",
  subscriptions: [
    {
      name: "urgent",
      on: "tickets:opened",
      params: { priority: ["high"] },
      prompt: "Suggest a first step for [[ticket:{{id}}]].",
    },
  ],
});
