import { randomUUID } from "node:crypto";
import type { ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import type { UiResponse } from "../protocol/agent.ts";
import type { Channel } from "./channel.ts";

/** The questions that wait for a person. Any number may be open at once. */
export class OpenDialogs {
  /** Once set, every new one is cancelled at once. */
  isClosed = false;
  readonly #open = new Map<string, (answer?: UiResponse) => void>();

  constructor(
    private readonly channel: Channel,
    private readonly onOpen: () => void,
  ) {}

  /** Settles with nothing if it times out or is aborted. */
  ask(method: string, fields: object, options?: ExtensionUIDialogOptions): Promise<UiResponse | undefined> {
    return new Promise((resolve) => {
      if (this.isClosed || options?.signal?.aborted) return resolve(undefined);
      const id = randomUUID();
      const cancel = () => close();
      const timer = options?.timeout ? setTimeout(cancel, options.timeout) : undefined;
      const close = (answer?: UiResponse) => {
        this.#open.delete(id);
        clearTimeout(timer);
        options?.signal?.removeEventListener("abort", cancel);
        this.channel.notify("dialog_closed", { dialogId: id });
        resolve(answer);
      };
      options?.signal?.addEventListener("abort", cancel);
      this.#open.set(id, close);
      this.channel.send({ type: "extension_ui_request", id, method, ...fields, timeout: options?.timeout });
      this.onOpen();
    });
  }

  answer(response: UiResponse): void {
    this.#open.get(response.id)?.(response);
  }

  cancelAll(): void {
    for (const close of this.#open.values()) close();
  }
}
