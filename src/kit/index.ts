export * from "./agent-state.ts";
export * from "./attachments.ts";
export * from "./define.ts";
export * from "./emit-ui.ts";
export * from "./events.ts";
export { createLogger, type Logger, type LogLevel } from "./logger.ts";
export type * from "./providers.ts";
export * from "./routes.ts";
export * from "./serve.ts";
export { getSessionState, SESSION_STATE_SEAM_KEY, type SessionStateAccess } from "./session-state.ts";
export * from "./surface.ts";
export {
  getSurfaceRegistry,
  SURFACE_REGISTRY_SEAM_KEY,
  SurfaceCommandError,
  type SurfaceEntry,
  type SurfaceRegistry,
} from "./surface-registry.ts";
export type * from "./types.ts";
