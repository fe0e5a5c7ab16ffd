import { useEffect } from "react";
import { create } from "zustand";
import type { AttentionItem } from "../../protocol/events.ts";
import { useLive } from "./live.ts";

/** What waits for a person. The sidebar, its page and the chat's dialogs all read this one copy. */
export const useAttention = create<{ items?: AttentionItem[]; error?: string }>(() => ({}));

/** Draws nothing, so that looking again draws nothing else. */
export function AttentionWatcher(): null {
  const { data, error } = useLive<{ items: AttentionItem[] }>("/api/needs-you", {});
  useEffect(() => useAttention.setState({ items: data?.items, error }), [data, error]);
  return null;
}
