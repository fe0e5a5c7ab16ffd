import * as z from "zod";
import { ErrorBody, LogEntry, PiObject, Queue, ShellEvent, Tokens, UiRequest, Usage } from "./agent.ts";
import { Attachment } from "./attachments.ts";
import { HistoryMessage } from "./history.ts";
import { ServiceMessage } from "./services.ts";
import { UiRpcResponse } from "./surfaces.ts";

const chunk = <T extends string, S extends z.ZodRawShape>(type: T, shape: S) =>
  z.object({ type: z.literal(type), ...shape });
const control = <T extends string, S extends z.ZodRawShape>(name: T, shape: S) =>
  z.object({ control: z.literal(name), ...shape });

const Phase = z.enum(["start", "end"]);

/** A piece of a turn, in the vocabulary of the AI SDK's UI message stream. */
export const Chunk = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["start", "finish", "abort", "start-step"]) }),
  chunk("finish-step", {
    usage: Tokens.optional(),
    errorText: z.string().optional().describe("If the step failed, though it may be tried again"),
    terminated: z.literal(true).optional().describe("Its tools all asked that no step follow"),
  }),
  chunk("error", { errorText: z.string() }),
  z.object({ type: z.enum(["text-start", "text-end", "reasoning-start", "reasoning-end"]), id: z.string() }),
  z.object({ type: z.enum(["text-delta", "reasoning-delta"]), id: z.string(), delta: z.string() }),
  chunk("tool-input-available", { toolCallId: z.string(), toolName: z.string(), input: z.unknown() }),
  chunk("tool-output-available", {
    toolCallId: z.string(),
    output: z.unknown(),
    preliminary: z.literal(true).optional(),
    isError: z.literal(false).optional(),
    durationMs: z.number().optional(),
  }),
  chunk("tool-output-error", { toolCallId: z.string(), errorText: z.string(), durationMs: z.number().optional() }),
  chunk("data-pi-message", { data: HistoryMessage.describe("A user or custom message, as it enters the transcript") }),
  chunk("data-pi-ui", { toolCallId: z.string(), data: PiObject.describe("A UiSpec") }),
  chunk("data-pi-shell", { data: ShellEvent }),
  chunk("data-pi-queue", { data: Queue }),
  chunk("data-pi-compaction", {
    data: z.object({
      phase: Phase,
      reason: z.string(),
      summary: z.string().optional(),
      aborted: z.boolean().optional(),
      errorMessage: z.string().optional(),
    }),
  }),
  chunk("data-pi-auto-retry", {
    data: z.object({
      phase: Phase,
      attempt: z.number(),
      maxAttempts: z.number().optional(),
      delayMs: z.number().optional(),
      success: z.boolean().optional(),
      errorMessage: z.string().optional(),
    }),
  }),
]);
export type Chunk = z.infer<typeof Chunk>;

export const LifecycleState = z.enum(["initializing", "ready", "error", "ended"]);

export const SessionSnapshot = z.object({
  lifecycle: LifecycleState,
  busy: z.boolean(),
  turn: z
    .object({
      startedAt: z.number(),
      truncated: z.literal(true).optional().describe("The start of the turn is too long to replay"),
    })
    .optional(),
  interrupted: z.literal(true).optional().describe("The last turn was cut off"),
  title: z.string().optional(),
  ...Usage.partial().shape,
});
export type SessionSnapshot = z.infer<typeof SessionSnapshot>;

export const ReloadStatus = z.object({
  phase: z.enum(["waiting", "done", "failed"]),
  durationMs: z.number().optional(),
  error: ErrorBody.optional(),
});
export type ReloadStatus = z.infer<typeof ReloadStatus>;

/** Everything on the stream that is not part of a turn. */
export const Control = z.discriminatedUnion("control", [
  control("session-status", {
    state: LifecycleState,
    asleep: z.literal(true).optional().describe("No process now; the next request that needs one starts it"),
    code: z.string().optional(),
    detail: z.string().optional(),
    error: ErrorBody.optional(),
    reset: z.literal(true).optional().describe("What follows is the whole current picture, not a continuation"),
  }),
  control("session-state", { snapshot: SessionSnapshot }),
  control("extension-ui", { request: UiRequest }),
  control("extension-ui-closed", { id: z.string() }),
  control("history", {}).describe("History has changed outside a turn"),
  control("queue", Queue.shape),
  control("logs", { entries: z.array(LogEntry) }),
  control("state", {
    key: z.string(),
    value: z.unknown().optional(),
    rev: z.number(),
    deleted: z.literal(true).optional(),
  }),
  control("ui-rpc", { response: UiRpcResponse }),
  control("attachment", { event: z.literal("added"), attachment: Attachment, displayUrl: z.string() }),
  control("service-message", { message: ServiceMessage }),
  control("reload", ReloadStatus.shape),
  control("error", { message: z.string(), code: z.string().optional() }),
]);
export type Control = z.infer<typeof Control>;

export const StreamEvent = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("uiMessageChunk"), protocolVersion: z.string(), chunk: Chunk }),
  z.object({ kind: z.literal("control"), protocolVersion: z.string(), payload: Control }),
]);
export type StreamEvent = z.infer<typeof StreamEvent>;
