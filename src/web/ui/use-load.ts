import { useEffect, useEffectEvent, useState } from "react";
import { messageOf } from "../../protocol/errors.ts";

/** What `load` gives, loaded again whenever `key` changes. The last result stays until the next has come. */
export function useLoad<T>(key: unknown, load: (signal: AbortSignal) => Promise<T>): { data?: T; error?: string } {
  const [result, setResult] = useState<{ data?: T; error?: string }>({});
  const start = useEffectEvent(load);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a change of key is the reason to load again
  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    start(signal).then(
      (data) => signal.aborted || setResult({ data }),
      (error) => signal.aborted || setResult(({ data }) => ({ data, error: messageOf(error) })),
    );
    return () => controller.abort();
  }, [key]);
  return result;
}

/** A number that rises every so often while the tab is in view. */
export function useTick(everyMs = 2000): number {
  const [tick, setTick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => document.hidden || setTick((last) => last + 1), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return tick;
}
