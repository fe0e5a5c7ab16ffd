import { isToolCallEventType } from "@earendil-works/pi-coding-agent";
import { requestApproval } from "pi-web-runner/extension-sdk";
import { defineAgent, type ExtensionFactory } from "pi-web-runner/kit";

const gate: ExtensionFactory = (pi) => {
  pi.on("tool_call", async (event) => {
    if (!isToolCallEventType("bash", event)) return undefined;
    const { approved, edits } = await requestApproval(pi, {
      title: "Run this command?",
      toolName: "bash",
      fields: [{ key: "command", label: "Command", value: event.input.command, editable: true, multiline: true }],
    });
    if (!approved) return { block: true, reason: "The user did not approve that command." };
    event.input.command = edits?.command ?? event.input.command;
    return undefined;
  });
};

export default defineAgent({ tools: ["read", "bash"], shellInput: false, extensions: [gate] });
