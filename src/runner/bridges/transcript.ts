import type { SessionManager } from "@earendil-works/pi-coding-agent";
import { toPiWebError } from "../../protocol/errors.ts";
import { aroundToolCalls, beforeAppend, lastEntryId, onFailedAppend, writeFromStart } from "../pi.ts";
import type { Bridge, BridgeContext } from "./bridge.ts";

/** Tells the host whenever pi's transcript has grown, is another file, or has another active branch. */
export function transcriptBridge(context: BridgeContext): Bridge {
  const { channel } = context;
  let manager: SessionManager;
  let name: () => string | undefined = () => undefined;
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
      // The name is the hosted session's, whatever a fork or another transcript says.
      const kept = name();
      manager = session.sessionManager;
      name = () => session.sessionName;
      writeFromStart(manager);
      onFailedAppend(manager, (error) => context.fail(toPiWebError(error)));
      if (kept && kept !== name()) manager.appendSessionInfo(kept);
      beforeAppend(manager, report);
      // Otherwise another host could find no sign of the turn, and run the tool again.
      if (context.request.hosted?.awaitsStore)
        aroundToolCalls(session, { before: () => context.host.ask("stored", {}).then(() => undefined) });
      const navigateTree = session.navigateTree.bind(session);
      session.navigateTree = (...args) => navigateTree(...args).finally(report);
      report();
    },
  };
}
