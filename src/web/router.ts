import type { MouseEvent } from "react";
import { create } from "zustand";

const usePath = create(() => location.pathname);
addEventListener("popstate", () => usePath.setState(location.pathname, true));

export function useRoute(): { sessionId?: string; isPanel: boolean } {
  const [, sessionId, panel] = /^\/s\/([\w-]+)(\/panel)?$/.exec(usePath()) ?? [];
  return { sessionId, isPanel: !!panel };
}

export function navigate(path: string, { replace = false } = {}): void {
  history[replace ? "replaceState" : "pushState"](null, "", path);
  usePath.setState(path, true);
}

/** Props for a link within the app, which still opens in a new tab when asked to. */
export function linkTo(href: string) {
  const onClick = (event: MouseEvent) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    navigate(href);
  };
  return { href, onClick };
}
