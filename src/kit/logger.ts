import { LOG_LEVELS } from "../protocol/constants.ts";
import { seamOf } from "./seams.ts";

export const LOG_SEAM_KEY = "__piWebLog__";

export type LogLevel = (typeof LOG_LEVELS)[number];
export type LogSeam = (level: LogLevel, namespace: string, message: string, data?: unknown) => void;

export interface Logger extends Record<LogLevel, (message: string, data?: unknown) => void> {
  /** A logger whose namespace is this one's, a colon and `namespace`. */
  child(namespace: string): Logger;
}

/**
 * A logger that writes to the session's log, or to the console outside a runner.
 *
 * @example
 * createLogger({ namespace: "billing" }).info("invoice sent", { id: 7 });
 */
export function createLogger({ namespace, level = "debug" }: { namespace: string; level?: LogLevel }): Logger {
  const writer = (at: LogLevel) => (message: string, data?: unknown) => {
    if (LOG_LEVELS.indexOf(at) < LOG_LEVELS.indexOf(level)) return;
    const seam = seamOf<LogSeam>(globalThis, LOG_SEAM_KEY);
    if (seam) seam(at, namespace, message, data);
    else console[at](`[${namespace}]`, message, ...(data === undefined ? [] : [data]));
  };
  return {
    debug: writer("debug"),
    info: writer("info"),
    warn: writer("warn"),
    error: writer("error"),
    child: (name) => createLogger({ namespace: `${namespace}:${name}`, level }),
  };
}
