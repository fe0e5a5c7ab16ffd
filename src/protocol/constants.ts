// Kept apart from the schemas, so that the runner and the kit can use them without loading all of zod.

export const PROTOCOL_VERSION = "0.1.0";
export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;
export const LOG_LEVELS = ["debug", "info", "warn", "error"] as const;
export const ROUTE_METHODS = ["GET", "POST"] as const;
export const DIALOG_METHODS = ["select", "confirm", "input", "editor", "approval"] as const;

/** The field of a tool update's `details` in which `emitUi` sends its spec. */
export const UI_DETAILS_KEY = "__piWebUi";
/** A surface's state is the shared-state key made of this and its domain. */
export const SURFACE_KEY_PREFIX = "surface:";
/** A surface command may do real work, such as generating an image. */
export const SURFACE_TIMEOUT_MS = 5 * 60_000;
/** In a child session's environment: the name of the packaged agent whose role it has. */
export const SUBAGENT_VARIABLE = "PI_WEB_SUBAGENT";
/** The provider of the offline model. */
export const STUB_PROVIDER = "stub";
/** Holds the address of a model server that takes the offline model's place. */
export const SCRIPTED_MODEL_VARIABLE = "PI_WEB_SCRIPTED_MODEL";
