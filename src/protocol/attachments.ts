import * as z from "zod";

export const Attachment = z.object({
  id: z.string(),
  name: z.string(),
  mimeType: z.string(),
  size: z.number(),
  origin: z.enum(["upload", "tool-output"]),
  sessionId: z.string(),
  createdAt: z.iso.datetime(),
});
export type Attachment = z.infer<typeof Attachment>;

/** An attachment as its session's runner sees it. */
export const StoredAttachment = z.object({
  attachment: Attachment,
  path: z.string(),
  displayUrl: z.string(),
  meta: z.record(z.string(), z.unknown()).optional(),
});
export type StoredAttachment = z.infer<typeof StoredAttachment>;

export const CatalogEntry = z.object({
  id: z.string(),
  name: z.string(),
  description: z.string().optional(),
  mimeType: z.string().optional(),
  sizeHint: z.number().optional(),
  version: z.string().optional(),
});
export type CatalogEntry = z.infer<typeof CatalogEntry>;
