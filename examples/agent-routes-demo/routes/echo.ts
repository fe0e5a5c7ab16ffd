import type { AgentRouteDecl } from "pi-web-runner/kit";

export const echoRoute: AgentRouteDecl = {
  name: "echo",
  methods: ["GET", "POST"],
  description: "Returns what the handler was given",
  handler: ({ method, query, body = null }) => ({ method, query, body }),
};
