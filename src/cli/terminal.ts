import { stripVTControlCharacters, styleText } from "node:util";
import type { HostEvent } from "../host/context.ts";
import type { AgentRouteInfo, ErrorBody, LogEntry, ModelRef } from "../protocol/agent.ts";
import { STUB_PROVIDER } from "../protocol/constants.ts";

/** Many sessions of one agent fail to reload for the same reason. */
const REPEAT_AFTER_MS = 3000;

export type CommandEvent =
  | HostEvent
  | { type: "listening"; url: string; source: string; dataDir: string; watching: boolean; pid: number }
  | {
      type: "ready";
      url: string;
      sessionId: string;
      model?: ModelRef;
      routes: AgentRouteInfo[];
      routesNeedToken: boolean;
    }
  | { type: "fatal"; error: ErrorBody };

type Style = Parameters<typeof styleText>[0];

/** Prints events as JSON lines, which never carry the token. */
export function printJson(event: CommandEvent): void {
  process.stdout.write(`${JSON.stringify({ ts: Date.now(), ...event })}\n`);
}

/** Prints events for a person. */
export class Terminal {
  /** For the link that signs a browser in. */
  token = "";
  #lastError = { text: "", at: 0 };

  print(event: CommandEvent): void {
    const session = paint(
      "dim",
      "serviceId" in event ? event.serviceId : "sessionId" in event ? event.sessionId.slice(0, 8) : "",
    );
    switch (event.type) {
      case "listening":
        console.log(
          `pi-web is serving ${paint("bold", event.source)}${event.watching ? ", and reloads it on save" : ""}`,
        );
        field("Link", paint("cyan", signInLink(event.url, this.token)));
        field("Data", event.dataDir);
        break;
      case "ready":
        field("Session", event.sessionId);
        field("Model", describeModel(event.model));
        for (const [at, route] of event.routes.entries()) field(at ? "" : "Routes", curlLine(route, event));
        break;
      case "subscriptions":
        for (const { name, nextRunAt } of event.schedules) field("Schedule", `${name}, next at ${nextRunAt}`);
        for (const { url, secretEnv } of event.webhooks)
          field(
            "Webhook",
            paint("none", `${url} (secret: ${secretEnv ? `$${secretEnv}` : "in the web app, under Events"})`),
          );
        break;
      case "log":
        console.log(`${session} ${describeLogEntry(event)}`);
        break;
      case "reload":
        if (event.error) this.#printError("The new code did not load, so the old code goes on serving.", event.error);
        else if (event.phase === "done")
          console.log(`${session} ${paint("green", `reloaded in ${event.durationMs} ms`)}`);
        else
          console.log(
            `${session} reload waits for the turn or dialog to end. To force it: POST /api/sessions/${event.sessionId}/reload {"force":true}`,
          );
        break;
      case "failed":
        this.#printError("The agent did not start.", event.error);
        break;
      case "warning":
        console.error(paint("yellow", event.message));
        break;
      case "fatal":
        console.error(paint("red", `pi-web: ${event.error.message}`));
        break;
    }
  }

  #printError(heading: string, { message, excerpt }: ErrorBody): void {
    const text = [paint("red", `${heading}\n${message}`), ...(excerpt ? [paint("none", excerpt)] : [])].join("\n");
    if (text !== this.#lastError.text || performance.now() - this.#lastError.at > REPEAT_AFTER_MS) console.error(text);
    this.#lastError = { text, at: performance.now() };
  }
}

export function describeLogEntry({ level, ns, msg, data }: LogEntry): string {
  const style = ({ debug: "dim", info: "none", warn: "yellow", error: "red" } as const)[level];
  return `${paint("dim", ns)} ${paint(style, data === undefined ? msg : `${msg} ${JSON.stringify(data)}`)}`;
}

export function signInLink(url: string, token: string): string {
  return `${url}/?token=${encodeURIComponent(token)}`;
}

export function field(label: string, value: string, width = 8): void {
  console.log(`  ${label.padEnd(width)} ${value}`);
}

export function describeModel(model: ModelRef | undefined): string {
  if (!model) return paint("yellow", "none. Routes work; to chat, set an API key, run `pi-web login`, or add --stub.");
  if (model.provider === STUB_PROVIDER)
    return paint("yellow", "offline. It echoes, and calls a tool when told: call NAME {json}");
  return paint("none", `${model.provider}/${model.modelId}`);
}

function curlLine(
  { name, methods }: AgentRouteInfo,
  { url, routesNeedToken }: { url: string; routesNeedToken: boolean },
): string {
  const token = routesNeedToken ? ' -H "Authorization: Bearer $(pi-web token)"' : "";
  return `curl ${url}/agent-routes/${name}${token}${methods.includes("GET") ? "" : " -d '{}'"}`;
}

export function paint(style: Style, text: string): string {
  return styleText(style, plain(text));
}

/** What an agent says may quote anyone, so it cannot move the cursor or retitle the window. */
export function plain(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, "");
}
