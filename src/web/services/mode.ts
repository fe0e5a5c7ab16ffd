import { useShallow } from "zustand/shallow";
import type { SessionMode } from "../../protocol/services.ts";
import { useAddOns } from "./store.ts";

/** What the open session's mode makes of the app, in terms of the app's own parts. */
export function useLook() {
  return useAddOns(
    useShallow(({ mode }) => {
      const { preset, chrome, toolRendering, vocabulary, artifacts, scheduled, composerPlaceholder } = mode?.ui ?? {};
      const isCoding = preset !== "work";
      const session = vocabulary?.session ?? "session";
      return {
        modeId: mode?.id,
        session,
        sessions: vocabulary?.sessions ?? `${session}s`,
        placeholder: composerPlaceholder,
        hasWorkbench: chrome?.processes ?? chrome?.terminal ?? isCoding,
        foldsTools: toolRendering ? toolRendering === "activity" : !isCoding,
        opensDiffs: chrome?.diffs ?? (toolRendering ? toolRendering === "detailed" : isCoding),
        showsFiles: artifacts?.enabled ?? true,
        linksSchedules: !!scheduled,
      };
    }),
  );
}

export function newSessionLabel({ label, ui: { vocabulary } }: SessionMode): string {
  return vocabulary?.newSession ?? `New ${vocabulary?.session ?? `${label} session`}`;
}

// The style sheet makes a readable colour of it for each theme.
useAddOns.subscribe(({ mode }) => {
  const root = document.documentElement;
  root.toggleAttribute("data-accent", !!mode?.ui.accent);
  root.style.setProperty("--accent", mode?.ui.accent ?? null);
});
