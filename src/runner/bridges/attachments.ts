import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { SEAM_KEY } from "../../kit/index.ts";
import type { StoredAttachment } from "../../protocol/attachments.ts";
import { messageOf } from "../../protocol/errors.ts";
import { ATTACHMENT_ID, MARKER, markerOf } from "../../protocol/markers.ts";
import type { Attachments } from "../attachment-context.ts";
import { aroundToolCalls, PI_TOOLS, type ToolOutcome } from "../pi.ts";
import { shareFile } from "../share-file.ts";
import type { Bridge, BridgeContext } from "./bridge.ts";

const WHOLE_ID = /^att_[\w-]{22}$/;

type Message = AgentSession["messages"][number];

/** Lets tools reach the session's attachments and no others, and keeps the images that tools make out of the context. */
export function attachmentsBridge({ attachments }: BridgeContext): Bridge {
  if (!attachments) return {};
  Object.assign(globalThis, { [SEAM_KEY]: attachments.context });
  const paths = new Map<string, Promise<string | undefined>>();
  const pathOf = (id: string) => {
    const path =
      paths.get(id) ??
      attachments.get(id).then(
        (found) => found.path,
        () => undefined,
      );
    paths.set(id, path);
    return path;
  };

  /** pi's own tools know nothing of ids, so the model is told each file's path. The note is not stored. */
  async function withPaths(message: Message): Promise<Message> {
    if ((message.role !== "user" && message.role !== "toolResult") || !Array.isArray(message.content)) return message;
    const ids = message.content.flatMap((part) => (part.type === "text" ? [...part.text.matchAll(MARKER)] : []));
    const lines = await Promise.all(
      ids.slice(0, 100).map(async ([, id = ""]) => (await pathOf(id)) && `${id} is the file ${await pathOf(id)}`),
    );
    const text = [...new Set(lines)].filter(Boolean).join("\n");
    return text ? { ...message, content: [...message.content, { type: "text", text: `\n\n${text}` }] } : message;
  }

  return {
    tools: [shareFile()],
    attach(session) {
      const { agent } = session;
      const transform = agent.transformContext;
      agent.transformContext = async (messages, signal) => {
        const next = (await transform?.(messages, signal)) ?? messages;
        const hasFileTool = session.getActiveToolNames().some((name) => PI_TOOLS.includes(name));
        return hasFileTool ? Promise.all(next.map(withPaths)) : next;
      };
      aroundToolCalls(session, {
        async before(name, args) {
          const isFileTool = PI_TOOLS.includes(name);
          try {
            // To a file tool, `att_count` is a word to search for or a name to write.
            for (const id of idsIn(args, isFileTool ? WHOLE_ID : ATTACHMENT_ID)) {
              const { path } = await attachments.get(id);
              if (name === "read" && args.path === id) args.path = path;
            }
          } catch (error) {
            return messageOf(error);
          }
        },
        // Looking at an image is what `read` and MCP's screenshot tools are called for.
        after: (name, outcome) =>
          name === "read" || name.startsWith("mcp__") ? outcome : withoutImages(name, outcome, attachments),
      });
    },
  };
}

function idsIn(value: unknown, shape: RegExp): string[] {
  if (typeof value === "string") return shape.test(value) ? [value] : [];
  return typeof value === "object" && value ? Object.values(value).flatMap((item) => idsIn(item, shape)) : [];
}

/** Each image becomes a marker: of the attachment that the tool says it made, or else of a new one. */
async function withoutImages(tool: string, outcome: ToolOutcome, attachments: Attachments): Promise<ToolOutcome> {
  const details = Object(outcome.details);
  if (details.keepInlineImages === true || !outcome.content.some(({ type }) => type === "image")) return outcome;
  const id = details.outputAttachmentId ?? details.attachmentId;
  let named: StoredAttachment | undefined =
    typeof id === "string" ? await attachments.get(id).catch(() => undefined) : undefined;
  const content: ToolOutcome["content"] = [];
  for (const part of outcome.content) {
    if (part.type !== "image") {
      content.push(part);
      continue;
    }
    const { mimeType, data } = part;
    const name = `${tool}.${mimeType.split("/")[1]}`;
    const { attachment } = named ?? (await attachments.add({ bytes: Buffer.from(data, "base64"), name, mimeType }));
    named = undefined;
    content.push({ type: "text", text: markerOf(attachment) });
  }
  return { ...outcome, content };
}
