import { spawn } from "node:child_process";
import { request } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { textOf } from "../../src/testing/model.ts";
import { EventStream } from "./event-stream.ts";
import { ROOT } from "./files.ts";
import { until } from "./wait.ts";

export const TOKEN = "test-token";
export const PI_WEB = [process.execPath, join(ROOT, "bin/pi-web.mjs")];

/** A running command, with all that it has printed. */
export class Command {
  stdout = "";
  stderr = "";
  exitCode = undefined;

  constructor([file, ...args], options) {
    this.child = spawn(file, args, options);
    for (const name of ["stdout", "stderr"]) {
      this.child[name].setEncoding("utf8").on("data", (text) => {
        this[name] += text;
      });
    }
    this.exited = new Promise((resolve) => {
      this.child.on("close", (code, signal) => {
        this.exitCode = code ?? signal;
        resolve(this);
      });
    });
  }

  get output() {
    return this.stdout + this.stderr;
  }

  /** The first match of `pattern` in the output, as soon as there is one. */
  printed(pattern, timeoutMs = 30_000) {
    return until(() => {
      const match = pattern.exec(this.output);
      if (!match && this.exitCode !== undefined) throw new Error(`Exited without printing ${pattern}:\n${this.output}`);
      return match;
    }, timeoutMs);
  }

  stop(signal = "SIGTERM") {
    this.child.kill(signal);
    return this.exited;
  }
}

/** A `pi-web` command, and a client of its API. */
export class Host extends Command {
  url = "";
  /** The default session. */
  session = new SessionClient(this, "default");

  async listening(timeoutMs) {
    [, this.url] = await this.printed(/(?:Link +|"url":")(http:\/\/[^/"]+)[/"]/, timeoutMs);
    return this;
  }

  async ready(timeoutMs) {
    await this.listening(timeoutMs);
    const [, id] = await this.printed(/(?:Session +|"type":"ready".*"sessionId":")([\w-]{36})/);
    this.session = new SessionClient(this, id);
    return this;
  }

  /** Sends the token unless `token` is false. A `body` that is not text or bytes goes as JSON. */
  request(method, path, { body, headers = {}, token = true } = {}) {
    const payload =
      body === undefined || typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body);
    const options = {
      method,
      agent: false,
      headers: { ...(token && { authorization: `Bearer ${TOKEN}` }), ...headers },
    };
    return new Promise((resolve, reject) => {
      const onResponse = async (response) => {
        const bytes = await buffer(response);
        const text = bytes.toString();
        const isJson = response.headers["content-type"] === "application/json";
        return {
          status: response.statusCode,
          headers: response.headers,
          bytes,
          text,
          body: isJson && text ? JSON.parse(text) : undefined,
        };
      };
      request(this.url + path, options, (response) => resolve(onResponse(response)))
        .on("error", reject)
        .end(payload);
    });
  }

  get(path, options) {
    return this.request("GET", path, options);
  }

  post(path, body, options) {
    return this.request("POST", path, { body, ...options });
  }

  async create(options = {}) {
    return new SessionClient(this, ok(await this.post("/api/sessions", options)).sessionId);
  }

  sessionOf({ id }) {
    return new SessionClient(this, id);
  }
}

export class SessionClient {
  constructor(host, id) {
    this.host = host;
    this.id = id;
    this.path = `/api/sessions/${id}`;
  }

  get(path = "", options) {
    return this.host.get(this.path + path, options);
  }

  post(path, body, options) {
    return this.host.post(this.path + path, body, options);
  }

  stop() {
    return this.host.request("DELETE", this.path);
  }

  /** A route's result. With a `body` it is a POST. */
  async route(name, body) {
    return ok(
      await (body === undefined ? this.get(`/agent-routes/${name}`) : this.post(`/agent-routes/${name}`, body)),
    );
  }

  async detail() {
    return ok(await this.get());
  }

  async send(message, options) {
    return ok(await this.post("/messages", { message, ...options }));
  }

  /** Sends a message, and returns the chunks of its turn. */
  async ask(message, options) {
    const stream = await this.stream();
    try {
      await this.send(message, options);
      return await stream.turn();
    } finally {
      stream.close();
    }
  }

  async answer({ id }, response) {
    return ok(await this.post("/ui-response", { type: "extension_ui_response", id, ...response }));
  }

  /** Uploads as a browser's form does. */
  async upload(name, content, type = "") {
    const form = new FormData();
    form.append("file", new Blob([content], { type }), name);
    const encoded = new Response(form);
    return this.post("/attachments", Buffer.from(await encoded.arrayBuffer()), {
      headers: Object.fromEntries(encoded.headers),
    });
  }

  async state() {
    return ok(await this.get("/shared-state")).entries;
  }

  stream(lastId) {
    const headers = { authorization: `Bearer ${TOKEN}`, ...(lastId !== undefined && { "last-event-id": lastId }) };
    return EventStream.open(`${this.host.url}${this.path}/stream`, headers);
  }

  async messages() {
    return ok(await this.get("/messages")).messages;
  }

  /** The history as `role: text` lines. */
  async history() {
    return (await this.messages()).map((message) => `${message.role}: ${textOf(message)}`);
  }

  async log() {
    return ok(await this.get("/logs"))
      .entries.map(({ msg }) => msg)
      .join("\n");
  }
}

export function ok({ status, text, body }) {
  if (status >= 300) throw new Error(`HTTP ${status}: ${text}`);
  return body;
}

/** What identifies a refusal: `"404 NOT_FOUND"`. */
export function refusal({ status, body }) {
  return `${status} ${body?.error?.code}`;
}
