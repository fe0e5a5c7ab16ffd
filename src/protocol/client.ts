import { type IncomingMessage, request } from "node:http";
import { buffer } from "node:stream/consumers";
import { createParser } from "eventsource-parser";
import { PiWebError } from "./errors.ts";

/** Calls a host's API. It uses `node:http`, since `fetch` gives up on an answer that takes five minutes. */
export class Client {
  constructor(
    readonly url: string,
    readonly token: string,
  ) {}

  /** The answer's JSON. An error's is thrown, with its `code`. A body that is not a form goes as JSON. */
  async call<T>(method: string, path: string, body?: unknown, signal?: AbortSignal): Promise<T> {
    return JSON.parse((await buffer(await this.#open(method, path, body, signal))).toString());
  }

  /** Reads server-sent events, which with a body are the answer to a POST. Settles once they begin. */
  async follow<T>(
    path: string,
    body: unknown,
    onEvent: (event: T) => void,
    signal?: AbortSignal,
  ): Promise<{ closed: Promise<void> }> {
    const response = await this.#open(body ? "POST" : "GET", path, body, signal);
    const parser = createParser({ onEvent: ({ data }) => data === "[DONE]" || onEvent(JSON.parse(data)) });
    response.setEncoding("utf8").on("data", (text: string) => parser.feed(text));
    return { closed: new Promise((resolve) => response.on("error", () => {}).on("close", resolve)) };
  }

  async #open(method: string, path: string, body: unknown, signal: AbortSignal | undefined): Promise<IncomingMessage> {
    // Merely naming `FormData` has Node load all of `fetch`.
    const form = Object(body)[Symbol.toStringTag] === "FormData" ? new Response(body as FormData) : undefined;
    const bytes = form ? Buffer.from(await form.arrayBuffer()) : JSON.stringify(body);
    const headers = {
      authorization: `Bearer ${this.token}`,
      "content-type": form?.headers.get("content-type") ?? "application/json",
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(this.url + path, { method, headers, signal, agent: false }, resolve)
        .on("error", reject)
        .end(bytes);
    });
    if (Number(response.statusCode) < 400) return response;
    const text = (await buffer(response)).toString();
    const error = response.headers["content-type"] === "application/json" && JSON.parse(text)?.error;
    throw error?.code ? PiWebError.from(error) : new Error(`HTTP ${response.statusCode}: ${text}`);
  }
}
