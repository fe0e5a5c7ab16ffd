import type { SessionManager } from "@earendil-works/pi-coding-agent";
import { beforeAppend, lastEntryId, writeFromStart } from "../pi.ts";
import type { Bridge, BridgeContext } from "./bridge.ts";

/** Tells the host whenever pi's transcript has grown, is another file, or has another active branch. */
export function transcriptBridge({ channel }: BridgeContext): Bridge {
  let manager: SessionManager;
  let isOwed = false;

  const report = () => {
    if (isOwed) return;
    isOwed = true;
    channel.owe(() => {
      isOwed = false;
      const file = manager.getSessionFile();
      const lastId = lastEntryId(manager);
      const leafId = manager.getLeafId();
      if (file)
        channel.notify("transcript", { file, moved: lastId && lastId !== leafId ? { lastId, leafId } : undefined });
    });
  };

  return {
    attach(session) {
      manager = session.sessionManager;
      writeFromStart(manager);
      beforeAppend(manager, report);
      const navigateTree = session.navigateTree.bind(session);
      session.navigateTree = (...args) => navigateTree(...args).finally(report);
      report();
    },
  };
}
