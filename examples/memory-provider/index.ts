import { defineMinimalAgent } from "pi-web-runner/kit";

// The provider in .pizzapi/providers comes with this folder.
export default defineMinimalAgent({
  systemPrompt: 'You are a companion. What follows "Remember that" is kept for you.',
});
