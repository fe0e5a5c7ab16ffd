import type { LogEntry, LogLevel, LogLine } from "../../protocol/agent.ts";
import { LOG_LEVELS } from "../../protocol/constants.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Control } from "../../protocol/stream.ts";
import type { Session } from "../session.ts";
import type { Bridge, FrameHandlers } from "./bridge.ts";

const ENTRIES_ON_CONNECT = 100;

/** The session's recent log, in memory: what the agent logged or printed, and what the host has to say of it. */
export class LogBridge implements Bridge {
  readonly #entries: LogEntry[] = [];
  #nextId = 1;

  readonly frames: FrameHandlers = {
    log: ({ level, ns, msg, data }) => this.#add({ level, ns, msg, data }),
    extension_error: ({ extensionPath, event, error }) =>
      this.#add({ level: "error", ns: "extension", msg: `${extensionPath} failed in ${event}: ${error}` }),
  };

  constructor(private readonly session: Session) {}

  host(level: LogLevel, msg: string): void {
    this.#add({ level, ns: "host", msg });
  }

  /** Text is logged as it arrives, since its line may never be finished. */
  output(text: string): void {
    for (let at = 0; at < text.length; at += LIMITS.logEntryChars) {
      const msg = text.slice(at, at + LIMITS.logEntryChars).trimEnd();
      if (msg) this.#add({ level: "info", ns: "output", msg });
    }
  }

  list({ level = "debug", limit, since = 0 }: { level?: LogLevel; limit: number; since?: number }): LogEntry[] {
    return this.#entries.filter((entry) => entry.ts >= since && isAtLeast(entry.level, level)).slice(-limit);
  }

  picture(): Control[] {
    return this.#entries.length > 0 ? [{ control: "logs", entries: this.#entries.slice(-ENTRIES_ON_CONNECT) }] : [];
  }

  #add(line: LogLine): void {
    const { session } = this;
    const { enabled, level, namespaces } = session.host.settings.log;
    const isWanted = namespaces.length === 0 || namespaces.some((ns) => line.ns === ns || line.ns.startsWith(`${ns}:`));
    if (!enabled || !isWanted || !isAtLeast(line.level, level)) return;
    const entry = { id: this.#nextId++, ts: Date.now(), ...line };
    if (this.#entries.push(entry) > LIMITS.logEntries) this.#entries.shift();
    session.stream.control({ control: "logs", entries: [entry] });
    session.host.report({ type: "log", sessionId: session.id, ...entry });
  }
}

function isAtLeast(level: LogLevel, floor: LogLevel): boolean {
  return LOG_LEVELS.indexOf(level) >= LOG_LEVELS.indexOf(floor);
}
