import { defineAgent } from "pi-web-runner/kit";

// Run it with --cwd to point it at a project.
export default defineAgent({
  systemPrompt: "You explain the code in the working folder. You can read it, but not change it.",
  tools: ["read", "ls", "grep", "find"],
});
