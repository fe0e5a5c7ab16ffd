import type { Control } from "../../protocol/stream.ts";
import { Log } from "../log.ts";
import type { Session } from "../session.ts";
import type { Bridge, FrameHandlers } from "./bridge.ts";

const ENTRIES_ON_CONNECT = 100;

/** The session's log, which goes to its stream and to the terminal. */
export class LogBridge extends Log implements Bridge {
  readonly frames: FrameHandlers = {
    log: ({ level, ns, msg, data }) => this.add({ level, ns, msg, data }),
    extension_error: ({ extensionPath, event, error }) =>
      this.add({ level: "error", ns: "extension", msg: `${extensionPath} failed in ${event}: ${error}` }),
  };

  constructor({ id, host, stream }: Session) {
    super(host.settings.log, (entry) => {
      stream.control({ control: "logs", entries: [entry] });
      host.report({ type: "log", sessionId: id, ...entry });
    });
  }

  picture(): Control[] {
    const entries = this.list({ limit: ENTRIES_ON_CONNECT });
    return entries.length > 0 ? [{ control: "logs", entries }] : [];
  }
}
