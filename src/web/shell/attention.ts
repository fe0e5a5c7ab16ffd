import { useEffect } from "react";
import { create } from "zustand";
import { useLive } from "./live.ts";

/** How many things wait for a person. */
export const useAttention = create(() => 0);

/** Draws nothing, so that looking again draws nothing else. */
export function AttentionWatcher(): null {
  const count = useLive<{ count: number }>("/api/needs-you", { limit: 0 }).data?.count ?? 0;
  useEffect(() => useAttention.setState(count, true), [count]);
  return null;
}
