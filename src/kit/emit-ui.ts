import { UI_DETAILS_KEY } from "../protocol/constants.ts";
import type { UiNode, UiSpec } from "../protocol/ui-spec.ts";

export type { UiNode, UiSpec };

/**
 * Shows `spec` to the session's clients from inside a tool, and keeps it with the call in history.
 * The model never sees it.
 *
 * @example
 * emitUi(onUpdate, { kind: "builtin", component: "metric", props: { label: "Open orders", value: 12 } });
 */
export function emitUi(onUpdate: ((update: never) => void) | undefined, spec: UiSpec): void {
  if (typeof onUpdate === "function") onUpdate({ content: [], details: { [UI_DETAILS_KEY]: spec } } as never);
}
