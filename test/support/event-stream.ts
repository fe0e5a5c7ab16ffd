import { get } from "node:http";
import { until } from "./wait.ts";

const ENDS = ["finish", "abort", "error"];

/** A client of a session's stream, which keeps all that it is sent. */
export class EventStream {
  /** Each `{ id, event, data }`. */
  events = [];
  chunks = [];
  controls = [];
  closed = false;
  #turnsSeen = 0;
  #requestsSeen = new Set();
  #onEvent = () => {};

  static open(url, headers) {
    return new Promise((resolve, reject) => {
      get(url, { headers, agent: false }, (response) => {
        if (response.statusCode === 200) resolve(new EventStream(response));
        else reject(new Error(`The stream answered ${response.statusCode}`));
      }).on("error", reject);
    });
  }

  constructor(response) {
    this.response = response;
    let line = "";
    let fields = {};
    response.setEncoding("utf8").on("data", (text) => {
      const [first, ...rest] = text.split("\n");
      line += first;
      for (const next of rest) {
        if (line) fields[line.slice(0, line.indexOf(":"))] = line.slice(line.indexOf(":") + 2);
        else if (fields.data) this.#add(fields);
        if (!line) fields = {};
        line = next;
      }
    });
    response.on("error", () => {});
    response.on("close", () => {
      this.closed = true;
      this.#onEvent();
    });
  }

  /** The chunks of the next turn, once it has ended. */
  async turn() {
    const index = this.#turnsSeen++;
    const ends = () => this.chunks.flatMap(({ type }, at) => (ENDS.includes(type) ? [at] : []));
    while (ends().length <= index) {
      if (this.closed) throw new Error("The stream closed before the turn ended");
      await new Promise((resolve) => {
        this.#onEvent = resolve;
      });
    }
    return this.chunks.slice((ends()[index - 1] ?? -1) + 1, ends()[index] + 1);
  }

  chunk(type) {
    return until(() => this.chunks.find((chunk) => chunk.type === type));
  }

  control(name, test = (_payload) => true) {
    return until(() => this.controls.find((payload) => payload.control === name && test(payload)));
  }

  /** An extension's UI request that this method has not returned before. */
  async request(method, test = (_request) => true) {
    const isWanted = ({ request }) => request.method === method && !this.#requestsSeen.has(request) && test(request);
    const { request } = await this.control("extension-ui", isWanted);
    this.#requestsSeen.add(request);
    return request;
  }

  close() {
    this.response.destroy();
  }

  #add({ id, event, data: json }) {
    const data = JSON.parse(json);
    this.events.push({ id: Number(id), event, data });
    if (data.chunk) this.chunks.push(data.chunk);
    else this.controls.push(data.payload);
    if (ENDS.includes(data.chunk?.type)) this.#onEvent();
  }
}

export function replyOf(chunks) {
  return chunks.map((chunk) => (chunk.type === "text-delta" ? chunk.delta : "")).join("");
}
