import type { Approval, UiRequest, UiResponse } from "../../protocol/agent.ts";
import { DIALOG_METHODS } from "../../protocol/constants.ts";
import { PiWebError } from "../../protocol/errors.ts";
import type { Control } from "../../protocol/stream.ts";
import { invalid } from "../../protocol/validate.ts";
import type { Session } from "../session.ts";
import type { Bridge, FrameHandlers } from "./bridge.ts";

export interface Dialog {
  request: UiRequest;
  since: number;
  isAnswered: boolean;
  /** When it is cancelled for want of anyone to answer it. */
  expiresAt?: number;
  timer?: NodeJS.Timeout;
}

/** Holds the dialogs that extensions have open, so that one survives a reconnect. */
export class DialogsBridge implements Bridge {
  /** Told of each that opens. */
  readonly listeners = new Set<(request: UiRequest) => void>();
  readonly #dialogs = new Map<string, Dialog>();

  readonly frames: FrameHandlers = {
    extension_ui_request: (request) => {
      if (!DIALOG_METHODS.some((method) => method === request.method))
        return this.session.bridges.display.show(request);
      const dialog = { request, since: Date.now(), isAnswered: false };
      this.#dialogs.set(request.id, dialog);
      for (const bridge of this.session.allBridges) bridge.dialogOpened?.(dialog);
      for (const listener of this.listeners) listener(request);
      this.session.lifecycle.changed();
      this.session.stream.control({ control: "extension-ui", request });
    },
    dialog_closed: ({ dialogId }) => this.#close(dialogId),
  };

  constructor(private readonly session: Session) {}

  get hasDialog(): boolean {
    return this.#dialogs.size > 0;
  }

  get open(): Dialog[] {
    return [...this.#dialogs.values()].filter(({ isAnswered }) => !isAnswered);
  }

  cancelAfter(dialog: Dialog, ms: number): void {
    const { request } = dialog;
    const cancel = () => {
      if (dialog.isAnswered) return;
      this.session.bridges.log.host("warn", `Nobody answered "${request.title}" within ${ms} ms, so it was cancelled.`);
      void this.answer({ id: request.id, cancelled: true });
    };
    clearTimeout(dialog.timer);
    dialog.expiresAt = Date.now() + ms;
    dialog.timer = setTimeout(cancel, ms).unref();
  }

  /** The first answer wins. */
  async answer(response: UiResponse): Promise<void> {
    const dialog = this.#dialogs.get(response.id);
    if (!dialog || dialog.isAnswered) {
      throw new PiWebError("UNKNOWN_EXTENSION_UI", "That dialog is not open: it was answered, cancelled or timed out.");
    }
    assertFits(response, dialog.request);
    dialog.isAnswered = true;
    const { lifecycle } = this.session;
    // A dialog in `session_start` is shown a moment before its runner counts as live.
    await lifecycle.until(() => lifecycle.phase.name !== "starting" || !this.#dialogs.has(response.id));
    lifecycle.runner?.send({ ...response, type: "extension_ui_response" });
  }

  release(): void {
    for (const id of this.#dialogs.keys()) this.#close(id);
  }

  picture(): Control[] {
    return [...this.#dialogs.values()].map(({ request }) => ({ control: "extension-ui", request }));
  }

  #close(id: string): void {
    clearTimeout(this.#dialogs.get(id)?.timer);
    this.#dialogs.delete(id);
    this.session.stream.control({ control: "extension-ui-closed", id });
    this.session.lifecycle.changed();
  }
}

function assertFits(response: UiResponse, { method, options, fields = [] }: UiRequest): void {
  if (response.cancelled) return;
  const editable = (fields as Approval["fields"]).filter((one) => one.editable).map(({ key }) => key);
  const fixed = Object.keys(response.edits ?? {}).find((key) => !editable.includes(key));
  if (fixed !== undefined) throw invalid(`edits.${fixed}`, "is not an editable field");
  const field = method === "confirm" ? "confirmed" : "value";
  const refuse = (message: string) => new PiWebError("VALIDATION_FAILED", message, { fields: [field] });
  if (response[field] === undefined) throw refuse(`A ${method} dialog is answered with "${field}" or "cancelled".`);
  if (Array.isArray(options) && !options.includes(response.value))
    throw refuse(`value must be one of: ${options.join(", ")}`);
}
