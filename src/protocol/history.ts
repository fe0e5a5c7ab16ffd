import * as z from "zod";
import { PiObject, Trigger } from "./agent.ts";

const text = z.string().optional();

/** A piece of a message: `text`, `thinking`, `toolCall` or `image`. */
export const Part = z.looseObject({
  type: z.string(),
  text,
  thinking: text,
  id: text,
  name: text,
  arguments: z.unknown().optional(),
  mimeType: text,
  data: text,
  attachmentId: text,
  displayUrl: text,
});
export type Part = z.infer<typeof Part>;

/** One of pi's messages, of which these are the fields that clients most need. Each role has some of them. */
export const HistoryMessage = z.looseObject({
  role: z.string().describe("user, assistant, toolResult, custom, bashExecution, compactionSummary or branchSummary"),
  entryId: text,
  messageId: text.describe("As given when the message was accepted"),
  content: z.union([z.string(), z.array(Part)]).optional(),
  trigger: Trigger.optional().describe("On a user message that delivers an event"),
  sender: text.describe("The name of the token that sent it"),
  stopReason: text,
  errorMessage: text,
  toolCallId: text,
  toolName: text,
  isError: z.boolean().optional(),
  durationMs: z.number().optional(),
  details: z.unknown().optional(),
  ui: z.array(PiObject).optional().describe("What the tool emitted"),
  customType: text,
  display: z.unknown().optional(),
  summary: text,
  command: text,
  output: text,
  exitCode: z.number().nullish(),
  cancelled: z.boolean().optional(),
  excludeFromContext: z.boolean().optional(),
});
export type HistoryMessage = z.infer<typeof HistoryMessage>;
