import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { withPathsFrom } from "../host/source/env-files.ts";
import { Client } from "../protocol/client.ts";
import { SCRIPTED_MODEL_VARIABLE } from "../protocol/constants.ts";
import type { Delivery, Published } from "../protocol/events.ts";
import type { HistoryMessage } from "../protocol/history.ts";
import type { Answered } from "../protocol/http.ts";
import { type ScriptedModel, type Step, startModel } from "./model.ts";

export { type ModelMessage, type ModelRequest, type ScriptedModel, type Step, textOf } from "./model.ts";

const COMMAND = fileURLToPath(new URL("../bin/pi-web.mjs", import.meta.url));
const SESSION = "/api/sessions/default";

export interface AgentOptions {
  /** The model's first replies. */
  script?: readonly Step[];
  env?: Record<string, string>;
  /** More arguments for `pi-web`. */
  args?: readonly string[];
}

/** A running agent. Whatever the host refuses is thrown, with the error's `code`. */
export interface TestAgent extends AsyncDisposable {
  url: string;
  token: string;
  model: ScriptedModel;
  /** Sends the default session a message, and returns its reply. */
  ask(message: string): Promise<Answered>;
  /** Calls one of its routes: with a body by POST, and otherwise by GET. The name may have a query. */
  route<T = unknown>(name: string, body?: unknown): Promise<T>;
  history(): Promise<HistoryMessage[]>;
  /** Publishes an event, and returns its deliveries once their turns have ended. */
  publish(type: string, payload?: object): Promise<Delivery[]>;
  /** Any endpoint of the HTTP API. */
  request<T = unknown>(method: string, path: string, body?: unknown): Promise<T>;
  stop(): Promise<void>;
}

/**
 * Runs the real command on an agent, with a scripted model in place of any other, and a home of its own.
 *
 * @example
 * await using agent = await startAgent("./my-agent", { script: ["Hello!"] });
 * assert.equal((await agent.ask("Hi")).text, "Hello!");
 */
export async function startAgent(
  source: string | URL,
  { script = [], env, args = [] }: AgentOptions = {},
): Promise<TestAgent> {
  const model = await startModel();
  model.script.push(...script);
  const home = mkdtempSync(join(tmpdir(), "pi-web-test-"));
  const piDir = join(home, ".pi", "agent");
  mkdirSync(piDir, { recursive: true });
  writeFileSync(join(piDir, "settings.json"), JSON.stringify({ retry: { baseDelayMs: 1 } }));
  const token = randomUUID();
  const path = typeof source === "string" ? resolve(source) : fileURLToPath(source);
  // Flags, since they outrank whatever the agent's .env says.
  const own = [
    "--json",
    "--stub",
    "--port",
    "0",
    "--host",
    "127.0.0.1",
    "--spares",
    "0",
    "--data-dir",
    join(home, "data"),
    "--agent-dir",
    piDir,
  ];
  const host = spawn(process.execPath, [COMMAND, path, ...own, ...args], {
    cwd: home,
    // With a channel to this process, the host ends when that does, however it does.
    stdio: ["ignore", "pipe", "pipe", "ipc"],
    env: withPathsFrom(process.cwd(), {
      ...process.env,
      XDG_CACHE_HOME: process.env.XDG_CACHE_HOME || join(homedir(), ".cache"),
      HOME: home,
      USERPROFILE: home,
      PI_OFFLINE: "1",
      PI_WEB_TOKEN: token,
      PI_WEB_WATCH: "off",
      PI_WEB_NOTIFY_URL: "",
      PI_WEB_WORKSPACES: "",
      PI_WEB_DATABASE: "",
      PI_WEB_DELIVERY_RETRY_MS: "off",
      PI_WEB_LAUNCHER: String(process.pid),
      [SCRIPTED_MODEL_VARIABLE]: model.url,
      ...env,
    }),
  });
  const exited = once(host, "close");
  const stop = async () => {
    host.kill("SIGINT");
    await exited;
    model.close();
    rmSync(home, { recursive: true, force: true });
  };

  let said = "";
  host.stderr?.setEncoding("utf8").on("data", (text) => {
    said += text;
  });
  const url = await new Promise<string | undefined>((done) => {
    createInterface({ input: host.stdout as NodeJS.ReadableStream })
      .on("line", (line) => {
        const { type, url, error } = JSON.parse(line);
        if (error) said += `${error.message}\n${error.excerpt ?? ""}`;
        if (type === "ready") done(url);
      })
      .on("close", () => done(undefined));
  });
  if (!url) {
    await stop();
    throw new Error(`The agent did not start. ${said}`.trim());
  }

  const client = new Client(url, token);
  return {
    url,
    token,
    model,
    stop,
    [Symbol.asyncDispose]: stop,
    request: (method, path, body) => client.call(method, path, body),
    ask: (message) => client.call("POST", `${SESSION}/ask`, { message }),
    route: (name, body) => client.call(body === undefined ? "GET" : "POST", `/agent-routes/${name}`, body),
    history: async () => (await client.call<{ messages: HistoryMessage[] }>("GET", `${SESSION}/messages`)).messages,
    async publish(type, payload) {
      const { eventId } = await client.call<Published>("POST", "/api/events", { type, payload });
      for (; ; await sleep(10)) {
        const { deliveries } = await client.call<{ deliveries: Delivery[] }>(
          "GET",
          `/api/events/${eventId}/deliveries`,
        );
        if (deliveries.every(({ outcome }) => outcome === "completed" || outcome === "failed")) return deliveries;
      }
    },
  };
}
