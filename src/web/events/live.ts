import { get } from "../api.ts";
import { refreshList, useListVersion } from "../shell/layout.ts";
import { toastError } from "../ui/toasts.tsx";
import { useLoad, useTick } from "../ui/use-load.ts";

/** What the host has at `path`, read again every so often and whenever this page changes something. */
export function useLive<T>(path: string, query: Parameters<typeof get>[1], everyMs?: number) {
  const key = JSON.stringify([path, query, useListVersion(), useTick(everyMs)]);
  return useLoad(key, (signal) => get<T>(path, query, signal));
}

/** For a button. A refusal often means that the page is out of date, so it is read again either way. */
export function act(change: Promise<unknown>): Promise<void> {
  return change.catch(toastError).then(refreshList);
}
