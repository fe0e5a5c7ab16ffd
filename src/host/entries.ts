import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { HistoryMessage } from "../protocol/history.ts";
import { MARKER } from "../protocol/markers.ts";
import { parseUiSpec } from "../protocol/ui-spec.ts";

/** A line of pi's transcript. The first is a header, which has an id too. */
export type Entry = SessionEntry & { inboxId?: string; ui?: unknown[] };

export function parseEntry(json: string): Entry | undefined {
  try {
    const entry = JSON.parse(json);
    return typeof entry.id === "string" && typeof entry.type === "string" ? entry : undefined;
  } catch {
    return undefined;
  }
}

/** The message that history shows for an entry, in the shape that pi gives it. Most other entries are bookkeeping. */
export function toMessage(entry: Entry): HistoryMessage | undefined {
  return shapeOf(entry) as HistoryMessage | undefined;
}

/** What a session with no name is listed as. */
export function previewOf(message: HistoryMessage): string {
  return toPreview(message.trigger ? (message.trigger.summary ?? message.trigger.type) : textOf(message, " "));
}

export function textOf({ content = "" }: HistoryMessage, between = ""): string {
  return typeof content === "string" ? content : content.map((part) => part.text ?? "").join(between);
}

export function toPreview(text: string): string {
  return text
    .slice(0, 2000)
    .replace(MARKER, "")
    .replace(/[\s\0]+/g, " ")
    .trim()
    .slice(0, 120)
    .toWellFormed();
}

function shapeOf(entry: Entry): object | undefined {
  const at = { timestamp: Date.parse(entry.timestamp), entryId: entry.id };
  switch (entry.type) {
    case "message":
      return entry.message?.role === "system"
        ? undefined
        : { ...at, ...entry.message, messageId: entry.inboxId, ui: validSpecs(entry.ui) };
    case "custom_message": {
      const { customType, content, display, details } = entry;
      return { role: "custom", customType, content, display, details, ...at };
    }
    case "compaction":
      return { role: "compactionSummary", summary: entry.summary, tokensBefore: entry.tokensBefore, ...at };
    case "branch_summary":
      return { role: "branchSummary", summary: entry.summary, fromId: entry.fromId, ...at };
    default:
      return undefined;
  }
}

function validSpecs(emitted: unknown[] | undefined) {
  return Array.isArray(emitted) ? emitted.flatMap((value) => parseUiSpec(value).spec ?? []) : undefined;
}
