import { extname, join } from "node:path";
import { getMimeType } from "hono/utils/mime";
import type { Attachment } from "../../protocol/attachments.ts";
import type { DataDir } from "../../store/data-dir.ts";
import type { AttachmentRow } from "../../store/tables.ts";

const MAX_NAME_LENGTH = 255;
const UNKNOWN_TYPE = "application/octet-stream";

export function attachmentsDir(dataDir: DataDir, sessionId: string): string {
  return join(dataDir.sessionDir(sessionId), "attachments");
}

/** Only plain characters reach the path, which models paste into shell commands. The suffix is kept for tools. */
export function pathOf(dataDir: DataDir, { id, session_id, name }: AttachmentRow): string {
  const plain = name.replace(/[^\w.-]+/g, "_");
  const suffix = extname(plain).slice(0, 16);
  const stem = plain.slice(0, plain.length - extname(plain).length).slice(0, 80);
  return join(attachmentsDir(dataDir, session_id), `${id}-${stem}${suffix}`.replace(/\.+$/, ""));
}

/** One line of text with no folders, and none of the marks that make a name read as another. */
export function cleanName(name: string): string {
  const line = (name.split(/[\\/]/).at(-1) ?? "")
    .replace(/[\p{Cc}\u2028\u2029\u202A-\u202E\u2066-\u2069]+/gu, " ")
    .trim();
  return line.slice(-MAX_NAME_LENGTH).toWellFormed().normalize() || "file";
}

/** Tools such as curl call every type that they do not know `application/octet-stream`. */
export function cleanType(claimed: string | undefined, name: string): string {
  const bare = (type = "") => /^[\w.+-]{1,80}\/[\w.+-]{1,120}(?=\s*(;|$))/.exec(type.toLowerCase())?.[0];
  const type = bare(claimed);
  return type && type !== UNKNOWN_TYPE ? type : (bare(getMimeType(name.toLowerCase())) ?? UNKNOWN_TYPE);
}

export function describe({ id, name, mime_type, size, origin, session_id, created_at }: AttachmentRow): Attachment {
  return {
    id,
    name,
    mimeType: mime_type,
    size,
    origin,
    sessionId: session_id,
    createdAt: new Date(created_at).toISOString(),
  };
}
