import type { Attachment, CatalogEntry } from "../protocol/attachments.ts";
import { needsHost, seamOf } from "./seams.ts";

export type { Attachment, CatalogEntry };

export const SEAM_KEY = "__piWebAttachmentToolContext__";

export interface AttachmentToolHandle {
  meta: Attachment;
  bytes(): Promise<Uint8Array>;
  localPath(): Promise<string>;
  /** A signed link, from the host's root. */
  url(options?: { expiresInMs?: number }): Promise<string>;
  /** A Node stream of the bytes. */
  stream(): Promise<AsyncIterable<Uint8Array>>;
}

/** The bytes themselves, or a file to copy. Without `mimeType`, the name's suffix decides. */
export type PutOutputInput = { mimeType?: string } & (
  | { bytes: Uint8Array; name: string }
  | { path: string; name?: string }
);

export interface ToolOutputRef {
  attachmentId: string;
  displayUrl: string;
  name: string;
  mimeType: string;
}

/** The current session's attachments. Those of other sessions do not exist for it. */
export interface AttachmentToolContext {
  /** False outside a hosted session, where every method rejects. */
  readonly available: boolean;
  resolve(id: string): Promise<AttachmentToolHandle>;
  putOutput(input: PutOutputInput): Promise<ToolOutputRef>;
  /** Like `putOutput`, and tells the session's clients. */
  publish(input: PutOutputInput): Promise<ToolOutputRef>;
  listBySession(): Promise<Attachment[]>;
  getMeta(id: string): Promise<Record<string, unknown> | undefined>;
  setMeta(id: string, meta: Record<string, unknown>): Promise<void>;
}

export type CatalogResolved = PutOutputInput;

/** Files that the agent offers after `@`. One becomes an attachment when it is first used. */
export interface AgentAttachmentCatalogDecl {
  list(query: string): readonly CatalogEntry[] | Promise<readonly CatalogEntry[]>;
  resolve(id: string): CatalogResolved | Promise<CatalogResolved>;
}

/**
 * @example
 * const bytes = await (await getAttachmentToolContext().resolve(params.attachmentId)).bytes();
 */
export function getAttachmentToolContext(scope: object = globalThis): AttachmentToolContext {
  const seam = seamOf<AttachmentToolContext>(scope, SEAM_KEY);
  if (seam && "available" in seam) return seam;
  const refuse = needsHost("The attachment store");
  return {
    available: false,
    resolve: refuse,
    putOutput: refuse,
    publish: refuse,
    listBySession: refuse,
    getMeta: refuse,
    setMeta: refuse,
  };
}
