import { randomUUID } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { withMarkers } from "../../host/attachments/mentions.ts";
import { Reply } from "../../host/reply.ts";
import type { Session } from "../../host/session.ts";
import { StreamClient } from "../../host/stream/client.ts";
import type { PastMessage } from "../../protocol/agent.ts";
import { isModelImage } from "../../protocol/markers.ts";
import { invalid } from "../../protocol/validate.ts";
import { type Context, callerOf } from "../endpoint.ts";
import { STREAM_HEADERS } from "../response.ts";

export interface ClientFile {
  name: string;
  mimeType: string;
  /** In base64. */
  data: string;
}

/** A message of a standard client's, in whichever protocol it came. */
export interface ClientMessage {
  role: PastMessage["role"];
  text: string;
  files: ClientFile[];
  id?: string;
}

/** The host fetches nothing that a caller names. */
export function fileAt(url: string, name = "file"): ClientFile {
  const [head, mimeType = ""] = /^data:([^;,]*)[^,]{0,200};base64,/.exec(url) ?? [];
  if (!head) throw invalid("messages", "a file must be sent as a data: URL in base64");
  return { name, mimeType, data: url.slice(head.length) };
}

/** Parts a conversation into what is past and what is to be answered: the user's messages at its end, as one. */
export function splitConversation(messages: readonly ClientMessage[]): { past: ClientMessage[]; asked: ClientMessage } {
  const from = messages.findLastIndex(({ role }) => role !== "user") + 1;
  const last = messages.slice(from);
  const asked = {
    role: "user",
    id: last.at(-1)?.id,
    text: last.map(({ text }) => text).join("\n\n"),
    files: last.flatMap(({ files }) => files),
  } as const;
  if (!asked.text.trim() && asked.files.length === 0)
    throw invalid("messages", "must end with a user's message that is not empty");
  return { past: messages.slice(0, from), asked };
}

/** Gives a new session the conversation so far. */
export async function addHistory(session: Session, past: readonly ClientMessage[]): Promise<void> {
  const messages: PastMessage[] = [];
  for (const message of past.filter(({ text, files }) => text.trim() || files.length > 0)) {
    const { role, id, files } = message;
    const images = files
      .filter(({ mimeType }) => isModelImage(mimeType))
      .map(({ mimeType, data }) => ({ type: "image" as const, mimeType, data }));
    messages.push({
      role,
      id,
      images,
      text: role === "user" ? (await toContent(session, message)).message : message.text,
    });
  }
  if (messages.length > 0) await session.call("add_history", { messages });
}

/** Sends a message, and follows its reply for as long as the client stays. */
export async function ask(c: Context, session: Session, message: ClientMessage): Promise<Reply> {
  const content = await toContent(session, message);
  return whileConnected(
    c,
    await Reply.to(session, { ...content, id: message.id, behavior: "followUp", sender: callerOf(c)?.name }),
  );
}

export function whileConnected(c: Context, reply: Reply, then: "leave" | "cancel" = "leave"): Reply {
  if (c.env.outgoing.destroyed) reply[then]();
  else c.env.outgoing.on("close", () => reply[then]());
  return reply;
}

/** Server-sent events of JSON that end with `[DONE]`, as both protocols have them. */
export function openEvents(c: Context, headers: Record<string, string>): { send(data: object): void; end(): void } {
  const { outgoing } = c.env;
  outgoing.writeHead(200, { ...STREAM_HEADERS, ...headers });
  const client = new StreamClient(outgoing);
  return {
    send: (data) => client.send(Buffer.from(`data: ${JSON.stringify(data)}\n\n`)),
    end() {
      client.send(Buffer.from("data: [DONE]\n\n"));
      client.finish();
    },
  };
}

async function toContent(session: Session, { text, files }: ClientMessage) {
  const { attachments } = session.bridges;
  const attachmentIds: string[] = [];
  for (const { name, mimeType, data } of files) {
    const file = randomUUID();
    await mkdir(attachments.incomingDir, { recursive: true });
    await writeFile(join(attachments.incomingDir, file), data, "base64");
    attachmentIds.push((await attachments.adopt({ file, name, mimeType }, "upload")).attachment.id);
  }
  return withMarkers(session, { message: text, attachmentIds });
}
