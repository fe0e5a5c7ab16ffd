import { get } from "../api.ts";
import { toastError } from "../ui/toasts.tsx";
import { useLoad } from "../ui/use-load.ts";
import { LOOK_EVERY_MS, refreshList, useListVersion } from "./layout.ts";

/** What the host has at `path`, read again every so often and whenever this page changes something. */
export function useLive<T>(path: string, query: Parameters<typeof get>[1], everyMs = LOOK_EVERY_MS) {
  const key = JSON.stringify([path, query, useListVersion()]);
  return useLoad(key, (signal) => get<T>(path, query, signal), everyMs);
}

/** For a button. A refusal often means that the page is out of date, so it is read again either way. */
export function act(change: Promise<unknown>): Promise<void> {
  return change.catch(toastError).then(refreshList);
}
