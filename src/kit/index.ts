export * from "./define.ts";
export { createLogger, type Logger, type LogLevel } from "./logger.ts";
export { getSessionState, SESSION_STATE_SEAM_KEY, type SessionStateAccess } from "./session-state.ts";
export type * from "./types.ts";
