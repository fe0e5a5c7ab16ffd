import type { AgentRouteDecl } from "pi-web-runner/kit";

export const whoamiRoute: AgentRouteDecl = {
  name: "whoami",
  description: "Says which session and process answered",
  handler: () => ({ sessionId: process.env.PI_WEB_SESSION_ID, pid: process.pid }),
};
