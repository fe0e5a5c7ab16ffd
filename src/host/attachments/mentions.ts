import type { InboxItem } from "../../protocol/agent.ts";
import type { HistoryMessage, Part } from "../../protocol/history.ts";
import { isModelImage, MARKER, markerOf } from "../../protocol/markers.ts";
import type { Session } from "../session.ts";

/** Code matches too, with no groups, so that what is inside it is left alone. */
const MENTION = /```[^`]*```|`[^`\n]+`|(?<=^|[\s(])@(attachment|catalog|file):("[^"\n]+"|[\w.-]*[\w-]|(?=\S))/g;

/** A shell command is left as it is. */
const NONE = /(?!)/g;

/** The text that the model gets for a message: a marker line for each attachment, and a marker for each mention. */
export async function withMarkers(
  session: Session,
  { message, attachmentIds = [] }: { message: string; attachmentIds?: string[] },
): Promise<Pick<InboxItem, "message" | "imageIds">> {
  const { attachments, catalog } = session.bridges;
  const attached = [...new Set(attachmentIds)].map((id) => attachments.get(id).attachment);
  const mentioned = new Map<string, (typeof attached)[number]>();
  const mentions = message.startsWith("!") ? NONE : MENTION;
  for (const [mention, kind, id = ""] of message.matchAll(mentions)) {
    if (kind === "attachment" && attachments.has(id)) mentioned.set(mention, attachments.get(id).attachment);
    if (kind === "catalog" && id && (await catalog.exists()))
      mentioned.set(mention, (await catalog.materialize(id)).attachment);
  }

  const text = message.replace(mentions, (mention, kind, name) => {
    const attachment = mentioned.get(mention);
    return attachment ? markerOf(attachment) : kind === "file" ? `@${name}` : mention;
  });
  const markers = attached.map(markerOf).join("\n");
  // A message that was taken back, or forked from, comes again with its markers already in it.
  const marked = [...text.matchAll(MARKER)].flatMap(([, id = ""]) =>
    attachments.has(id) ? attachments.get(id).attachment : [],
  );
  const images = [...attached, ...marked].filter(({ mimeType }) => isModelImage(mimeType));
  return {
    // A command is known by its first character.
    message: (text.startsWith("/") ? [text, markers] : [markers, text]).filter(Boolean).join("\n\n"),
    imageIds: images.length > 0 ? [...new Set(images.map(({ id }) => id))] : undefined,
  };
}

/** A user message as clients get it: each marker becomes a part with a link, which stands in for an image's bytes. */
export function withParts(session: Session, content: HistoryMessage["content"]): HistoryMessage["content"] {
  const { attachments } = session.bridges;
  if (!Array.isArray(content)) return content;
  const imageIds = new Set<string>();
  const parts = content.flatMap((part: Part): Part[] => {
    if (typeof part?.text !== "string") return [part];
    const pieces: Part[] = [];
    let from = 0;
    const addText = (text: string) => text.trim() && pieces.push({ type: "text", text: text.replace(/^\n+/, "") });
    for (const { 0: marker, 1: id = "", index } of part.text.matchAll(MARKER)) {
      if (!attachments.has(id)) continue;
      const { attachment, displayUrl } = attachments.get(id);
      addText(part.text.slice(from, index));
      pieces.push({
        type: "image",
        attachmentId: id,
        mimeType: attachment.mimeType,
        name: attachment.name,
        displayUrl,
      });
      if (isModelImage(attachment.mimeType)) imageIds.add(id);
      from = index + marker.length;
    }
    if (from === 0) return [part];
    addText(part.text.slice(from));
    return pieces;
  });
  // The runner puts the images of attachments last.
  const copies = new Set(imageIds.size > 0 ? parts.filter((part) => "data" in part).slice(-imageIds.size) : []);
  return parts.filter((part) => !copies.has(part));
}
