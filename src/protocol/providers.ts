import * as z from "zod";
import { PiObject } from "./agent.ts";

export const Contribution = z.object({
  text: z.string(),
  placement: z.enum(["prepend", "append"]),
  order: z.number(),
  dedupeKey: z.string().optional(),
  summary: z.string().optional(),
  referencedArtifacts: z.array(z.object({ id: z.string(), type: z.string(), label: z.string() })).optional(),
});
export type Contribution = z.infer<typeof Contribution>;

/** A provider's panel, sidebar widget or metadata card: a folder of static files, or else values. */
export const ProviderView = z.object({
  kind: z.enum(["panel", "widget", "card"]),
  id: z.string(),
  label: z.string(),
  dir: z.string().optional(),
  requires: z.array(z.string()).optional(),
  url: z.string().optional().describe("A signed link to the folder's index.html"),
  data: z.unknown().optional(),
});
export type ProviderView = z.infer<typeof ProviderView>;

export const ProviderInfo = z.object({
  id: z.string(),
  file: z.string(),
  capabilities: z.array(z.string()),
  status: z
    .enum(["active", "disabled", "failed"])
    .describe("disabled: after three errors in a row; failed: it did not start"),
  errors: z.array(z.object({ hook: z.string(), message: z.string(), ts: z.number() })),
  injected: z.array(Contribution).describe("Into the last prompt"),
  metadata: PiObject,
  views: z.array(ProviderView),
});
export type ProviderInfo = z.infer<typeof ProviderInfo>;
