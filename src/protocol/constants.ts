// Kept apart from the schemas, so that the runner and the kit can use them without loading all of zod.

export const PROTOCOL_VERSION = "0.1.0";
export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;
export const LOG_LEVELS = ["debug", "info", "warn", "error"] as const;
export const ROUTE_METHODS = ["GET", "POST"] as const;
export const DIALOG_METHODS = ["select", "confirm", "input", "editor"] as const;
