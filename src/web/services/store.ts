import { useEffect } from "react";
import { create } from "zustand";
import type { ProviderInfo } from "../../protocol/providers.ts";
import type { ServiceList, SessionServices } from "../../protocol/services.ts";
import { useSession, useView } from "../session/session.ts";
import { useLive } from "../shell/live.ts";
import { useLoad } from "../ui/use-load.ts";

const LOOK_EVERY_MS = 5000;

export const useServices = create<Partial<ServiceList> & { error?: string }>(() => ({}));

/** What services and providers add to the open session. It is no context, since the sidebar draws some of it. */
export const useAddOns = create<Partial<SessionServices> & { providers?: ProviderInfo[] }>(() => ({}));

export function ServicesWatcher({ isShown }: { isShown: boolean }): null {
  const { data, error } = useLive<ServiceList>("/api/services", {}, isShown ? 1000 : LOOK_EVERY_MS);
  useEffect(() => useServices.setState({ ...data, error }), [data, error]);
  return null;
}

export function AddOnsWatcher(): null {
  const session = useSession();
  // Read again when the host's list changes, so that a host with no services is asked nothing more.
  const version = useServices(({ services, modes }) => (services?.length ? JSON.stringify([services, modes]) : ""));
  const { data } = useLoad(
    version,
    (signal) => session.get<SessionServices>("/services", {}, signal),
    version ? LOOK_EVERY_MS : undefined,
  );
  const { providers } = useProviders();
  useEffect(() => useAddOns.setState({ ...data, providers }, true), [data, providers]);
  useEffect(() => () => useAddOns.setState({}, true), []);
  return null;
}

/** Never on a timer, since asking wakes the session. */
export function useProviders(key?: unknown): { providers?: ProviderInfo[]; error?: string } {
  const session = useSession();
  const starts = useView((view) => view.starts);
  const ids = useAddOns(({ providers }) => providers?.map(({ id }) => id).join("\n"));
  const revs = useView(({ shared }) =>
    ids
      ?.split("\n")
      .map((id) => shared.get(`provider:${id}`)?.rev)
      .join(""),
  );
  const { data, error } = useLoad(`${key} ${starts} ${revs ?? ""}`, (signal) =>
    session.get<{ providers: ProviderInfo[] }>("/providers", {}, signal),
  );
  return { providers: data?.providers, error };
}
