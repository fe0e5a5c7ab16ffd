import { randomUUID } from "node:crypto";
import type { ExtensionUIContext, ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import type { UiResponse } from "../../protocol/agent.ts";
import { type Bridge, type BridgeContext, extendUi } from "./bridge.ts";

/**
 * Takes over the dialogs of pi's RPC mode. Its own cannot be answered during `session_start`,
 * and say nothing when they time out or are aborted.
 */
export function dialogsBridge(context: BridgeContext): Bridge {
  const { channel } = context;
  const open = new Map<string, (answer?: UiResponse) => void>();
  let isClosed = false;

  const ask = (method: string, fields: object, options?: ExtensionUIDialogOptions) =>
    new Promise<UiResponse | undefined>((resolve) => {
      if (isClosed || options?.signal?.aborted) return resolve(undefined);
      const id = randomUUID();
      const cancel = () => close();
      const timer = options?.timeout ? setTimeout(cancel, options.timeout) : undefined;
      const close = (answer?: UiResponse) => {
        open.delete(id);
        clearTimeout(timer);
        options?.signal?.removeEventListener("abort", cancel);
        channel.notify("dialog_closed", { dialogId: id });
        resolve(answer);
      };
      options?.signal?.addEventListener("abort", cancel);
      open.set(id, close);
      channel.send({ type: "extension_ui_request", id, method, ...fields, timeout: options?.timeout });
      context.waitsForUser();
    });
  const cancelAll = () => {
    for (const close of open.values()) close();
  };

  const dialogs: Partial<ExtensionUIContext> = {
    select: async (title, options, opts) => (await ask("select", { title, options }, opts))?.value,
    confirm: async (title, message, opts) => (await ask("confirm", { title, message }, opts))?.confirmed ?? false,
    input: async (title, placeholder, opts) => (await ask("input", { title, placeholder }, opts))?.value,
    editor: async (title, prefill) => (await ask("editor", { title, prefill }))?.value,
  };
  const answer = (response: UiResponse) => open.get(response.id)?.(response);

  return {
    attach: (session) => extendUi(session, dialogs),
    close() {
      isClosed = true;
      cancelAll();
    },
    abort: cancelAll,
    commands: { extension_ui_response: answer },
  };
}
