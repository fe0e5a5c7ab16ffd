import { existsSync, fstatSync, openAsBlob, statSync } from "node:fs";
import { constants } from "node:os";
import { basename, resolve } from "node:path";
import { text as readAll } from "node:stream/consumers";
import { BUILTIN_SOURCE } from "../host/source/source.ts";
import type { UiRequest } from "../protocol/agent.ts";
import type { Client } from "../protocol/client.ts";
import { messageOf, PiWebError, toPiWebError } from "../protocol/errors.ts";
import type { Answered, AskEvent } from "../protocol/http.ts";
import type { Chunk } from "../protocol/stream.ts";
import { type ConnectOptions, connect } from "./connect.ts";
import type { HostFlags } from "./flags.ts";
import { untilSignal } from "./signals.ts";
import { paint, plain } from "./terminal.ts";

const EXIT = { turnFailed: 1, notRun: 2 };

export interface RunFlags extends HostFlags {
  session?: string;
  model?: string;
  attach?: string[];
  json?: boolean;
}

/** Sends one message, prints its reply as it comes, and returns the exit code. */
export async function run(
  source: string | undefined,
  prompt: string,
  options: ConnectOptions & { flags: RunFlags },
): Promise<number> {
  const { flags } = options;
  const printer = new Printer(!!flags.json);
  let sessionId: string | undefined;
  try {
    const message = [prompt === "-" ? "" : prompt, await readInput(prompt)].filter((part) => part.trim()).join("\n\n");
    const files = (flags.attach ?? []).map((path) => (statSync(path).isFile() ? path : fail(`${path} is not a file.`)));
    if (!message && files.length === 0) fail("There is nothing to send. Give a prompt, or pipe one in.");
    if (flags.session && (flags.stub || flags.model || flags.cwd))
      fail("A session that is continued keeps its model and folder.");
    const signalled = untilSignal();
    const open = flags.stub ? (await import("./own-host.ts")).openScratchHost : connect;
    const { client } = await open(source, options);
    const wanted = { model: flags.model, cwd: flags.cwd && resolve(flags.cwd) };
    const resumeId =
      flags.session === "default"
        ? (await client.call<{ defaultSessionId: string }>("GET", "/api/host")).defaultSessionId
        : flags.session;
    ({ sessionId } = await client.call<{ sessionId: string }>(
      "POST",
      "/api/sessions",
      resumeId ? { resumeId } : wanted,
    ));

    const stop = new AbortController();
    const asked = ask(client, sessionId, { message, files, signal: stop.signal }, printer);
    const outcome = await Promise.race([asked, signalled]);
    if (typeof outcome === "string") {
      stop.abort();
      await asked.catch(() => {});
      printer.end();
      return 128 + constants.signals[outcome];
    }
    printer.end({ sessionId, ...outcome });
    return 0;
  } catch (thrown) {
    const error = toPiWebError(thrown, "INVALID_REQUEST");
    printer.end({ sessionId, error });
    console.error(paint("red", `pi-web: ${messageOf(error)}`));
    return error.code === "TURN_FAILED" ? EXIT.turnFailed : EXIT.notRun;
  }
}

/** Whether a lone argument names an agent. Taken for a prompt, it would run another one, perhaps with a shell. */
export async function isSource(text = ""): Promise<boolean> {
  if (text === BUILTIN_SOURCE || /^(\.\.?|(\.\.?|~)[\\/]\S*|git:\S+)$/.test(text)) return true;
  if (!existsSync(text)) return false;
  const { mayHaveEntry } = await import("../host/source/entry.ts");
  return /[\\/]/.test(text) || (statSync(text).isDirectory() && mayHaveEntry({ source: text, path: text }));
}

async function ask(
  client: Client,
  sessionId: string,
  { message, files, signal }: { message: string; files: string[]; signal: AbortSignal },
  printer: Printer,
): Promise<Answered> {
  const path = `/api/sessions/${sessionId}`;
  const attachmentIds: string[] = [];
  for (const file of files) {
    const form = new FormData();
    form.append("file", await openAsBlob(file), basename(file));
    attachmentIds.push(
      (await client.call<{ attachment: { id: string } }>("POST", `${path}/attachments`, form, signal)).attachment.id,
    );
  }
  const onDialog = ({ id, title }: UiRequest) => {
    if (process.stderr.isTTY)
      return console.error(
        paint("yellow", `Waiting for an answer to "${title}" at ${client.url}/s/${sessionId}?token=${client.token}`),
      );
    console.error(paint("yellow", `Nobody is here to answer "${title}", so it is cancelled.`));
    client.call("POST", `${path}/ui-response`, { id, cancelled: true }).catch(() => {});
  };
  let last: AskEvent | undefined;
  const onEvent = (event: AskEvent) => {
    last = event;
    if ("chunk" in event) printer.print(event.chunk);
    if ("dialog" in event) onDialog(event.dialog);
  };
  const body = { message, attachmentIds, stream: true, cancelOnLeave: true };
  await (await client.follow(`${path}/ask`, body, onEvent, signal)).closed;
  if (last && "answer" in last) return last.answer;
  throw last && "error" in last
    ? PiWebError.from(last.error)
    : new PiWebError("TURN_FAILED", "The host went away before the reply ended.");
}

/** With a prompt, only what is plainly being piped or redirected in: an inherited socket may never end. */
async function readInput(prompt: string): Promise<string> {
  const input = fstatSync(0);
  const isWanted = !prompt || prompt === "-" ? !process.stdin.isTTY : input.isFIFO() || input.isFile();
  return isWanted ? readAll(process.stdin) : "";
}

function fail(message: string): never {
  throw new Error(message);
}

/** The reply's text goes to stdout, and what the agent is doing to stderr. */
class Printer {
  /** What comes before more text: nothing at first, and a blank line after a step. */
  #gap?: string;

  constructor(private readonly isJson: boolean) {}

  print(chunk: Chunk): void {
    if (this.isJson) return;
    const text =
      chunk.type === "text-delta" ? chunk.delta : chunk.type === "data-pi-shell" ? chunk.data.output : undefined;
    if (chunk.type === "tool-input-available" && process.stderr.isTTY)
      console.error(paint("dim", `[${chunk.toolName}]`));
    if (chunk.type === "finish-step" && this.#gap !== undefined) this.#gap = "\n\n";
    if (!text) return;
    process.stdout.write((this.#gap ?? "") + (process.stdout.isTTY ? plain(text) : text));
    this.#gap = "";
  }

  end(result?: object): void {
    if (this.isJson && result) console.log(JSON.stringify(result));
    else if (this.#gap !== undefined) console.log();
  }
}
