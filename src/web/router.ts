import type { MouseEvent } from "react";
import { create } from "zustand";
import { withBase, withoutBase } from "./base-path.ts";

export const currentPath = () => withoutBase(location.pathname);

const usePath = create(currentPath);
addEventListener("popstate", () => usePath.setState(currentPath(), true));

export function useRoute(): { sessionId?: string; isPanel: boolean; page?: string; tab?: string } {
  const path = usePath();
  const [, sessionId, panel] = /^\/s\/([\w-]+)(\/panel)?$/.exec(path) ?? [];
  const [, page, tab] = /^\/(events|needs-you|services)(?:\/([^/]+))?$/.exec(path) ?? [];
  return { sessionId, isPanel: !!panel, page, tab };
}

export function navigate(path: string, { replace = false } = {}): void {
  history[replace ? "replaceState" : "pushState"](null, "", withBase(path));
  usePath.setState(path, true);
}

/** Props for a link within the app, which still opens in a new tab when asked to. */
export function linkTo(path: string) {
  const onClick = (event: MouseEvent) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    navigate(path);
  };
  return { href: withBase(path), onClick };
}
