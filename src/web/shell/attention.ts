import { useEffect } from "react";
import { create } from "zustand";
import type { AttentionItem } from "../../protocol/events.ts";
import { get } from "../api.ts";
import { useLoad, useTick } from "../ui/use-load.ts";
import { useListVersion } from "./layout.ts";

/** What waits for a person. The sidebar, its page and the chat's dialogs all read this one copy. */
export const useAttention = create<{ items?: AttentionItem[]; error?: string }>(() => ({}));

/** Draws nothing, so that looking again draws nothing else. */
export function AttentionWatcher(): null {
  const { data, error } = useLoad(`${useListVersion()} ${useTick()}`, (signal) =>
    get<{ items: AttentionItem[] }>("/api/needs-you", {}, signal),
  );
  useEffect(() => useAttention.setState({ items: data?.items, error }), [data, error]);
  return null;
}
