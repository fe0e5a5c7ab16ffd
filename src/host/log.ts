import type { LogEntry, LogLevel, LogLine } from "../protocol/agent.ts";
import { LOG_LEVELS } from "../protocol/constants.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { HostSettings } from "./settings.ts";

/** A recent log, in memory: what a process logged or printed, and what the host has to say of it. */
export class Log {
  readonly #entries: LogEntry[] = [];
  #nextId = 1;

  constructor(
    private readonly settings: HostSettings["log"],
    private readonly onEntry: (entry: LogEntry) => void,
  ) {}

  host(level: LogLevel, msg: string): void {
    this.add({ level, ns: "host", msg });
  }

  /** Text is logged as it arrives, since its line may never be finished. */
  output(text: string): void {
    for (let at = 0; at < text.length; at += LIMITS.logEntryChars) {
      const msg = text.slice(at, at + LIMITS.logEntryChars).trimEnd();
      if (msg) this.add({ level: "info", ns: "output", msg });
    }
  }

  list({ level = "debug", limit, since = 0 }: { level?: LogLevel; limit: number; since?: number }): LogEntry[] {
    return this.#entries.filter((entry) => entry.ts >= since && isAtLeast(entry.level, level)).slice(-limit);
  }

  add(line: LogLine): void {
    const { enabled, level, namespaces } = this.settings;
    const isWanted = namespaces.length === 0 || namespaces.some((ns) => line.ns === ns || line.ns.startsWith(`${ns}:`));
    if (!enabled || !isWanted || !isAtLeast(line.level, level)) return;
    const entry = { id: this.#nextId++, ts: Date.now(), ...line };
    if (this.#entries.push(entry) > LIMITS.logEntries) this.#entries.shift();
    this.onEntry(entry);
  }
}

function isAtLeast(level: LogLevel, floor: LogLevel): boolean {
  return LOG_LEVELS.indexOf(level) >= LOG_LEVELS.indexOf(floor);
}
