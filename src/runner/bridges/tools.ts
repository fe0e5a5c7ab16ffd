import { UI_DETAILS_KEY } from "../../protocol/constants.ts";
import { aroundToolCalls, beforeAppend } from "../pi.ts";
import type { Bridge } from "./bridge.ts";

/** A tool that reports progress may emit thousands. */
const SPECS_KEPT = 50;

/**
 * Makes a result with `error: true` a failure, as pi's own `isError: true` is,
 * and writes what a tool showed with `emitUi` into its result's transcript entry, where the model does not look.
 */
export function toolsBridge(): Bridge {
  return {
    attach(session) {
      aroundToolCalls(session, { isFailure: (result) => (result as { error?: unknown }).error === true });

      const shown = new Map<string, unknown[]>();
      session.subscribe((event) => {
        if (event.type === "agent_settled") shown.clear();
        const spec =
          event.type === "tool_execution_update" ? event.partialResult?.details?.[UI_DETAILS_KEY] : undefined;
        if (event.type !== "tool_execution_update" || spec === undefined) return;
        const callId = event.parentToolCallId ?? event.toolCallId;
        shown.set(
          callId,
          [...(shown.get(callId) ?? []), JSON.parse(JSON.stringify(spec) ?? "null")].slice(-SPECS_KEPT),
        );
      });
      beforeAppend(session.sessionManager, (entry) => {
        if (entry.type !== "message" || entry.message.role !== "toolResult") return;
        Object.assign(entry, { ui: shown.get(entry.message.toolCallId) });
        shown.delete(entry.message.toolCallId);
      });
    },
  };
}
