import { randomUUID } from "node:crypto";
import type { UiRequest } from "../../protocol/agent.ts";
import type { Control } from "../../protocol/stream.ts";
import type { Session } from "../session.ts";
import type { Bridge, FrameHandlers } from "./bridge.ts";

const MAX_SHOWN = 1000;

/** The requests that are state rather than events: the field that holds each one's value, and the one that keys it. */
const LASTING: Record<string, { value: string; key?: string }> = {
  setStatus: { value: "statusText", key: "statusKey" },
  setWidget: { value: "widgetLines", key: "widgetKey" },
  setTitle: { value: "title" },
  setWorkingMessage: { value: "message" },
  setShortcuts: { value: "shortcuts" },
  set_editor_text: { value: "text" },
};

/** What extensions show beside the conversation, kept so that a client which connects later sees it too. */
export class DisplayBridge implements Bridge {
  readonly #shown = new Map<string, UiRequest>();

  readonly frames: FrameHandlers = {
    display_reset: () => {
      this.forgetEditorText();
      for (const request of [...this.#shown.values()]) {
        this.show({ ...request, id: randomUUID(), [LASTING[request.method]?.value ?? ""]: undefined });
      }
    },
  };

  constructor(private readonly session: Session) {}

  show(request: UiRequest): void {
    const fields = LASTING[request.method];
    if (fields) {
      const slot = `${request.method} ${fields.key ? request[fields.key] : ""}`;
      if (request[fields.value] === undefined) this.#shown.delete(slot);
      else if (this.#shown.has(slot) || this.#shown.size < MAX_SHOWN) this.#shown.set(slot, request);
    }
    this.session.stream.control({ control: "extension-ui", request });
  }

  /** Once a message has been sent, text that was offered for the input box is no longer state. */
  forgetEditorText(): void {
    this.#shown.delete("set_editor_text ");
  }

  picture(): Control[] {
    return [...this.#shown.values()].map((request) => ({ control: "extension-ui", request }));
  }
}
