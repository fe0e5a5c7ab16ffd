import { defineAgent, type ExtensionFactory } from "pi-web-runner/kit";

const askFirst: ExtensionFactory = (pi) => {
  let allowed = 0;
  pi.on("tool_call", async ({ toolName, input }, { ui }) => {
    if (toolName !== "bash") return;
    const isAllowed = await ui.confirm("Run this command?", String(input.command), { timeout: 60_000 });
    if (!isAllowed) return { block: true, reason: "The user did not allow it." };
    ui.setStatus("allowed", `Commands allowed: ${++allowed}`);
  });
};

export default defineAgent({
  systemPrompt: "You run shell commands for the user, who approves each one.",
  tools: ["bash"],
  extensions: [askFirst],
  shellInput: false,
});
