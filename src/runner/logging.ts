import { format, inspect } from "node:util";
import { LOG_SEAM_KEY, type LogSeam } from "../kit/logger.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Channel } from "./channel.ts";

const CONSOLE_LEVELS = { debug: "debug", log: "info", info: "info", warn: "warn", error: "error" } as const;

/** Sends what the agent logs, through the kit or the console, to the host as whole entries with their level. */
export function captureLogs(channel: Channel): void {
  const log: LogSeam = (level, ns, message, data) => {
    channel.notify("log", { level, ns: String(ns), msg: clip(format(message)), data: toLoggable(data) });
  };
  Object.assign(globalThis, { [LOG_SEAM_KEY]: log });
  for (const [method, level] of Object.entries(CONSOLE_LEVELS)) {
    Object.assign(console, { [method]: (...args: unknown[]) => log(level, "console", format(...args)) });
  }
  process.stdout.write = process.stderr.write.bind(process.stderr);
}

/** Logging never throws: what JSON cannot hold, or holds too much of, becomes text. */
function toLoggable(data: unknown): unknown {
  if (data === undefined) return undefined;
  try {
    const json = JSON.stringify(data, (_key, value) =>
      value instanceof Error ? (value.stack ?? value.message) : value,
    );
    return json.length > LIMITS.logEntryChars ? clip(json) : JSON.parse(json);
  } catch {
    return clip(inspect(data));
  }
}

function clip(text: string): string {
  const extra = text.length - LIMITS.logEntryChars;
  return extra > 0 ? `${text.slice(0, LIMITS.logEntryChars)}… (${extra} more characters)` : text;
}
