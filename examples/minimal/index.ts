import { defineMinimalAgent } from "pi-web-runner/kit";

export default defineMinimalAgent({
  systemPrompt: "You can only talk. Keep your answers short.",
});
