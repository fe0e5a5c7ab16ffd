import assert from "node:assert/strict";
import { test } from "node:test";
import { startAgent } from "pi-web-runner/testing";

test("the agent greets a visitor with its tool", async (t) => {
  const agent = await startAgent(new URL(".", import.meta.url));
  t.after(() => agent.stop());

  agent.model.script.push({ tool: "greet", args: { name: "Ada" } }, "I have greeted her.");
  const { text, toolCalls } = await agent.ask("Greet Ada");

  assert.equal(toolCalls[0].output.content[0].text, "Hello, Ada! You are visitor 1.");
  assert.equal(text, "I have greeted her.");
});
