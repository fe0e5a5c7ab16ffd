import type { UiRequest, UiResponse } from "../../protocol/agent.ts";
import { DIALOG_METHODS } from "../../protocol/constants.ts";
import { PiWebError } from "../../protocol/errors.ts";
import type { Control } from "../../protocol/stream.ts";
import type { Session } from "../session.ts";
import type { Bridge, FrameHandlers } from "./bridge.ts";

/** Holds the dialogs that extensions have open, so that one survives a reconnect. */
export class DialogsBridge implements Bridge {
  readonly #dialogs = new Map<string, { request: UiRequest; isAnswered: boolean }>();

  readonly frames: FrameHandlers = {
    extension_ui_request: (request) => {
      if (!DIALOG_METHODS.some((method) => method === request.method))
        return this.session.bridges.display.show(request);
      this.#dialogs.set(request.id, { request, isAnswered: false });
      this.session.lifecycle.changed();
      this.session.stream.control({ control: "extension-ui", request });
    },
    dialog_closed: ({ dialogId }) => this.#close(dialogId),
  };

  constructor(private readonly session: Session) {}

  get hasDialog(): boolean {
    return this.#dialogs.size > 0;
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
    this.#dialogs.delete(id);
    this.session.stream.control({ control: "extension-ui-closed", id });
    this.session.lifecycle.changed();
  }
}

function assertFits(response: UiResponse, { method, options }: UiRequest): void {
  if (response.cancelled) return;
  const field = method === "confirm" ? "confirmed" : "value";
  const refuse = (message: string) => new PiWebError("VALIDATION_FAILED", message, { fields: [field] });
  if (response[field] === undefined) throw refuse(`A ${method} dialog is answered with "${field}" or "cancelled".`);
  if (Array.isArray(options) && !options.includes(response.value))
    throw refuse(`value must be one of: ${options.join(", ")}`);
}
