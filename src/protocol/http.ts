import * as z from "zod";
import { Disposition, ErrorBody, Image, LogLevel, StreamingBehavior, Tokens, type UiRequest, Usage } from "./agent.ts";
import { HistoryMessage } from "./history.ts";
import { isStateKey, KEY_RULE, NO_REV } from "./state-value.ts";
import { type Chunk, LifecycleState } from "./stream.ts";

/** Text that can be a path, an argument or a variable. */
const plain = (max: number) =>
  z
    .string()
    .max(max)
    .regex(/^[^\0]*$/, "must not contain NUL");
const count = (max: number) => z.coerce.number().int().min(1).max(max);

export const Ack = z.object({ ok: z.literal(true) });
export const ErrorResponse = z.object({ error: ErrorBody });

export const SessionId = z.object({ sessionId: plain(200) });

export const CreateSession = z.object({
  source: plain(4096).optional().describe("Defaults to the command's"),
  cwd: plain(4096).optional().describe("The working folder, and the base of a relative source"),
  model: plain(500).min(1).optional().describe("provider/id, or an id"),
  env: z.record(z.string().regex(/^[^=\0]+$/), plain(100_000)).optional(),
  trust: z.boolean().optional().describe("Whether the source's .pi resources may load; true is saved"),
  mode: plain(200).optional().describe("A session mode, whose workspace is then the working folder"),
  resumeId: plain(200).optional().describe("Resume this session instead; the other fields are then ignored"),
});

export const RenameSession = SessionId.extend({ name: plain(200).trim().min(1).regex(/^.*$/, "must be one line") });

export const SessionListQuery = z.object({
  limit: z.coerce.number().int().min(1).default(50).describe("At most 200 are returned"),
  cursor: z
    .string()
    .regex(/^\d{1,15}\.[\w-]+$/, "must be a nextCursor")
    .optional(),
  q: plain(200).optional().describe("Part of a name, preview or id"),
  parent: plain(200).optional().describe("Only the children of this session"),
});

export const SessionSummary = z.object({
  sessionId: z.string(),
  source: z.string(),
  cwd: z.string(),
  parentSessionId: z.string().optional(),
  name: z.string().optional(),
  preview: z.string().optional().describe("The start of the first message"),
  createdAt: z.iso.datetime(),
  updatedAt: z.iso.datetime(),
  status: z.enum(["live", "starting", "asleep", "failed", "stopped"]),
  activity: z.enum(["working", "awaiting-input", "error"]).optional(),
  interrupted: z.literal(true).optional().describe("The last turn was cut off"),
});
export type SessionSummary = z.infer<typeof SessionSummary>;

export const SessionDetail = SessionSummary.extend({
  lifecycle: LifecycleState,
  pid: z.number().optional().describe("The runner's, while there is one"),
  error: ErrorBody.optional().describe("Why the agent is not running, or is running on old code"),
  ...Usage.partial().shape,
});

const content = {
  message: z.string(),
  images: z.array(Image).max(100).optional(),
  attachmentIds: z.array(z.string()).max(100).optional(),
};
const notEmpty = z.refine<{ message: string; images?: unknown[]; attachmentIds?: unknown[] }>(
  ({ message, images, attachmentIds }) => message.trim() !== "" || !!images?.length || !!attachmentIds?.length,
  { path: ["message"], error: "must not be empty" },
);

export const QueuedMessage = z.object(content).check(notEmpty);
export const Prompt = z
  .object({
    ...content,
    streamingBehavior: StreamingBehavior.default("followUp").describe("What to do if a turn is running"),
  })
  .check(notEmpty);

export const Accepted = Ack.extend({
  messageId: z.string().describe("The message has this in history"),
  disposition: Disposition,
});

export const Answered = z.object({
  messageId: z.string(),
  text: z.string().describe("The model's last words"),
  toolCalls: z.array(
    z.object({
      id: z.string(),
      name: z.string(),
      input: z.unknown(),
      output: z.unknown().optional(),
      error: z.string().optional(),
    }),
  ),
  usage: Tokens,
});
export type Answered = z.infer<typeof Answered>;

export const Ask = QueuedMessage.safeExtend({
  stream: z
    .boolean()
    .optional()
    .describe(
      "Send server-sent events instead: each { chunk } and { dialog } of this reply, then { answer } or { error }",
    ),
  cancelOnLeave: z
    .boolean()
    .optional()
    .describe("If the caller leaves, withdraw the message, or abort its reply if that has begun"),
});
export type AskEvent = { chunk: Chunk } | { dialog: UiRequest } | { answer: Answered } | { error: ErrorBody };

export const HistoryQuery = z.object({
  limit: count(10_000).optional().describe("Only the last so many; all by default"),
  before: plain(200).optional().describe("An entryId"),
  settled: z.stringbool().optional().describe("Leave out the running turn, which the stream replays"),
});

export const History = z.object({
  messages: z.array(HistoryMessage),
  asOf: z
    .number()
    .describe(
      "A stream event's id. Every turn that ended by it is included; with `settled`, so is every turn that began by it",
    ),
  before: z.string().optional().describe("Present when there are earlier messages: pass it to get them"),
  interrupted: z.literal(true).optional().describe("The last turn was cut off"),
});

const StateKey = z.string().refine(isStateKey, KEY_RULE);

export const StateQuery = z.object({ key: StateKey.optional().describe("Only this key") });

export const StateValues = z.object({
  entries: z.record(
    z.string(),
    z.object({ rev: z.number(), value: z.unknown().optional(), deleted: z.literal(true).optional() }),
  ),
});

export const StateWrite = z.object({
  key: StateKey,
  op: z.enum(["set", "delete"]).default("set"),
  value: z.unknown().optional(),
  rev: z.int().min(NO_REV).optional().describe("Write only if the key is at this revision; -1 if it was never written"),
});

export type History = z.infer<typeof History>;

export const HostInfo = z.object({
  source: z.string(),
  defaultSessionId: z.string(),
  runnerId: z.string(),
  watching: z.boolean(),
  routesNeedToken: z.boolean(),
});
export type HostInfo = z.infer<typeof HostInfo>;

export const LogQuery = z.object({
  level: LogLevel.optional().describe("The lowest to return"),
  limit: z.coerce.number().int().min(1).default(1000),
  since: z.coerce.number().min(0).optional().describe("Epoch milliseconds"),
});

export const CompletionQuery = z.object({ trigger: z.string().max(1), q: plain(500).default("") });

export const CompletionItem = z.object({
  providerId: z.string(),
  kind: z.string(),
  id: z.string(),
  label: z.string(),
  detail: z.string().optional(),
  insertText: z.string().optional(),
  previewUrl: z.string().optional(),
});
export type CompletionItem = z.infer<typeof CompletionItem>;

export const Completions = z.object({
  items: z.array(CompletionItem),
  groups: z.array(z.object({ kind: z.string(), count: z.number() })),
});
