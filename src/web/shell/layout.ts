import { createContext } from "react";
import { create } from "zustand";
import type { HostInfo } from "../../protocol/http.ts";
import { recall, remember } from "../storage.ts";

export const HostContext = createContext<HostInfo | undefined>(undefined);

export type Side = "workbench" | "panel" | "none";
export type Theme = "system" | "light" | "dark";

interface Layout {
  hasSidebar: boolean;
  /** What is beside the chat. Until the user chooses, the agent's panel if it has one. */
  side?: Side;
  theme: Theme;
}

/** On a narrow screen the sidebar and the side cover the chat, so they start closed and are not remembered. */
export const isNarrow = () => matchMedia("(max-width: 860px)").matches;

const stored = recall<Layout>("layout", { hasSidebar: true, theme: "system" });
export const useLayout = create<Layout>(() => (isNarrow() ? { ...stored, hasSidebar: false, side: "none" } : stored));

document.documentElement.dataset.theme = stored.theme;
useLayout.subscribe((layout) => {
  document.documentElement.dataset.theme = layout.theme;
  remember("layout", isNarrow() ? { ...stored, theme: layout.theme } : layout);
});

export const LOOK_EVERY_MS = 2000;

/** Rises when this page changes something, so that the lists need not wait for their next look. */
export const useListVersion = create(() => 0);

export function refreshList(): void {
  useListVersion.setState((version) => version + 1, true);
}
