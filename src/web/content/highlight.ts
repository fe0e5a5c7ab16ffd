import { createElement, type ReactNode } from "react";
import type { Coloured } from "./highlight-worker.ts";

/** The worker's file, which the build names. */
declare const HIGHLIGHT_WORKER: string;

/** It answers in order. */
const waiting: ((nodes: Coloured | undefined) => void)[] = [];
let worker: Worker | undefined;

/**
 * Nothing for a language that it does not know. Loading the grammars, or colouring one long block, would hold up
 * typing, so a worker does both.
 */
export async function highlight(code: string, language: string): Promise<ReactNode[] | undefined> {
  if (!worker) {
    worker = new Worker(new URL(HIGHLIGHT_WORKER, import.meta.url), { type: "module" });
    worker.onmessage = ({ data }) => waiting.shift()?.(data);
    // It could not be loaded, as while the host restarts. The next block tries again.
    worker.onerror = (event) => {
      if (event instanceof ErrorEvent) return;
      worker = undefined;
      for (const resolve of waiting.splice(0)) resolve(undefined);
    };
  }
  worker.postMessage({ code, language });
  return (await new Promise<Coloured | undefined>((resolve) => waiting.push(resolve)))?.map(toReact);
}

function toReact(node: Coloured[number], key: number): ReactNode {
  if (node.type !== "element") return "value" in node ? node.value : null;
  return createElement(
    "span",
    { key, className: String(node.properties.className).replaceAll(",", " ") },
    node.children.map(toReact),
  );
}
