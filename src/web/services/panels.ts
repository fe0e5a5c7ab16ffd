import { create } from "zustand";
import type { SessionServices } from "../../protocol/services.ts";
import { isNarrow } from "../shell/layout.ts";
import { recall, remember } from "../storage.ts";
import { useAddOns } from "./store.ts";

export type Panel = SessionServices["panels"][number];

/** What a `pizzapi://panel/<serviceId>?query#hash` link says. */
export interface PanelLink {
  serviceId: string;
  query: string;
  hash: string;
}

interface Choices {
  open: Record<string, boolean>;
  /** The link that last opened a panel. `count` makes following it again load it again. */
  links: Record<string, (PanelLink & { count: number }) | undefined>;
}

const useChoices = create<Choices>(() => ({ open: isNarrow() ? {} : recall("panels", {}), links: {} }));
useChoices.subscribe(({ open }) => isNarrow() || remember("panels", open));
// A link belongs to the session that it was in.
useAddOns.subscribe(({ panels }) => panels || useChoices.setState({ links: {} }));

/** The services' panels and the providers', each with whether it is open. */
export function usePanels() {
  const { panels = [], providers = [] } = useAddOns();
  const { open, links } = useChoices();
  const ofProviders = providers.flatMap(({ id, views }) =>
    views.flatMap(({ kind, label, url }): Panel[] =>
      kind === "panel" && url ? [{ serviceId: `provider:${id}`, label, icon: "puzzle", url }] : [],
    ),
  );
  return [...panels, ...ofProviders].map((panel) => ({
    ...panel,
    isOpen: Object.hasOwn(open, panel.serviceId) ? !!open[panel.serviceId] : !!panel.defaultOpen && !isNarrow(),
    link: links[panel.serviceId],
  }));
}

export function setPanelOpen(serviceId: string, isOpen: boolean, link?: PanelLink): void {
  useChoices.setState(({ open, links }) => ({
    open: { ...open, [serviceId]: isOpen },
    links: { ...links, [serviceId]: link && { ...link, count: (links[serviceId]?.count ?? 0) + 1 } },
  }));
}

export function parsePanelLink(href: string): PanelLink | undefined {
  const [, serviceId, query = "", hash = ""] = /^pizzapi:\/\/panel\/([^/?#]+)\/?(\?[^#]*)?(#.*)?$/i.exec(href) ?? [];
  return serviceId ? { serviceId, query, hash } : undefined;
}

/** The host's own params stay, so that a link cannot tell a panel that it is in another session. */
export function withLink(url: string, link?: PanelLink): string {
  const address = new URL(url, location.origin);
  const own = new Set(address.searchParams.keys());
  for (const [name, value] of new URLSearchParams(link?.query))
    if (!own.has(name)) address.searchParams.append(name, value);
  address.hash = link?.hash ?? "";
  return address.pathname + address.search + address.hash;
}
