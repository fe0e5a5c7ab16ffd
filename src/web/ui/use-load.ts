import { useEffect, useEffectEvent, useState } from "react";
import { messageOf } from "../../protocol/errors.ts";

/**
 * What `load` gives, loaded again whenever `key` changes, and `everyMs` after each answer while the tab is in view.
 * The last result stays until the next has come.
 */
export function useLoad<T>(
  key: unknown,
  load: (signal: AbortSignal) => Promise<T>,
  everyMs?: number,
): { data?: T; error?: string } {
  const [result, setResult] = useState<{ data?: T; error?: string }>({});
  const start = useEffectEvent(load);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a change of key is the reason to load again
  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    let timer: ReturnType<typeof setTimeout> | undefined;
    const wait = () => {
      if (everyMs && !signal.aborted) timer = setTimeout(() => (document.hidden ? wait() : run()), everyMs);
    };
    const run = () =>
      start(signal)
        .then(
          (data) => signal.aborted || setResult({ data }),
          (error) => signal.aborted || setResult(({ data }) => ({ data, error: messageOf(error) })),
        )
        .then(wait);
    void run();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [key, everyMs]);
  return result;
}
