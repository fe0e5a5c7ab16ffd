import type { ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import { type Bridge, type BridgeContext, extendUi } from "./bridge.ts";

/**
 * Takes over the dialogs of pi's RPC mode. Its own cannot be answered during `session_start`,
 * and say nothing when they time out or are aborted.
 */
export function dialogsBridge({ dialogs }: BridgeContext): Bridge {
  const ui: Partial<ExtensionUIContext> = {
    select: async (title, options, opts) => (await dialogs.ask("select", { title, options }, opts))?.value,
    confirm: async (title, message, opts) =>
      (await dialogs.ask("confirm", { title, message }, opts))?.confirmed ?? false,
    input: async (title, placeholder, opts) => (await dialogs.ask("input", { title, placeholder }, opts))?.value,
    editor: async (title, prefill) => (await dialogs.ask("editor", { title, prefill }))?.value,
  };

  return {
    attach: (session) => extendUi(session, ui),
    close() {
      dialogs.isClosed = true;
      dialogs.cancelAll();
    },
    abort: () => dialogs.cancelAll(),
    commands: { extension_ui_response: (response) => dialogs.answer(response) },
  };
}
