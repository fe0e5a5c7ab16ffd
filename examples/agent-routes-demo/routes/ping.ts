import type { AgentRouteDecl } from "pi-web-runner/kit";

export const pingRoute: AgentRouteDecl = {
  name: "ping",
  description: "Shows that the agent is up",
  handler: () => ({ pong: true }),
};
