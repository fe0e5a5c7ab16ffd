import { common, createLowlight } from "lowlight";
import { createElement, type ReactNode } from "react";

const lowlight = createLowlight(common);

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

/** Nothing for a language that it does not know. */
export function highlight(code: string, language: string): ReactNode[] | undefined {
  return lowlight.registered(language) ? lowlight.highlight(language, code).children.map(toReact) : undefined;
}

function toReact(node: Node, key: number): ReactNode {
  if (node.type !== "element") return "value" in node ? node.value : null;
  return createElement(
    "span",
    { key, className: String(node.properties.className).replaceAll(",", " ") },
    node.children.map(toReact),
  );
}
