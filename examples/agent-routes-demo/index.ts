import { defineMinimalAgent } from "pi-web-runner/kit";
import { routes } from "./routes/index.js";

export default defineMinimalAgent({
  systemPrompt: "You demonstrate agent routes. Your HTTP routes are ping, echo and whoami.",
  routes,
});
