import * as z from "zod";
import { LOG_LEVELS, ROUTE_METHODS, THINKING_LEVELS } from "./constants.ts";

/** An object whose shape pi defines. */
export const PiObject = z.record(z.string(), z.unknown());

/** Where an agent failed to load. */
export const LoadProblem = z.object({
  file: z.string().optional(),
  line: z.number().optional(),
  excerpt: z.string().optional().describe("The lines around `line`, numbered"),
  busyPort: z.number().optional().describe("The port that the agent could not listen on"),
});
export type LoadProblem = z.infer<typeof LoadProblem>;

export const ErrorBody = z.looseObject({
  code: z.string(),
  message: z.string(),
  fields: z.array(z.string()).optional(),
  ...LoadProblem.shape,
});
export type ErrorBody = z.infer<typeof ErrorBody>;

export const ModelRef = z.object({ provider: z.string().min(1), modelId: z.string().min(1) });
export type ModelRef = z.infer<typeof ModelRef>;

export const ThinkingLevel = z.enum(THINKING_LEVELS);
export type ThinkingLevel = z.infer<typeof ThinkingLevel>;

export const AgentRouteInfo = z.object({
  name: z.string(),
  methods: z.array(z.enum(ROUTE_METHODS)),
  description: z.string().optional(),
  query: PiObject.optional().describe("JSON Schema, as are body and result"),
  body: PiObject.optional(),
  result: PiObject.optional(),
});
export type AgentRouteInfo = z.infer<typeof AgentRouteInfo>;

const SlashCompletion = z.object({
  name: z.string(),
  description: z.string().optional(),
  insertText: z.string().optional(),
});

/** The data in a definition; its functions never leave the runner. */
export const AgentInfo = z.object({
  cwd: z.string(),
  hasCatalog: z.boolean(),
  panel: z.object({ dir: z.string(), version: z.number() }).optional(),
  routes: z.array(AgentRouteInfo),
  slashCompletions: z.array(SlashCompletion),
  subscriptions: z.unknown().optional(),
});
export type AgentInfo = z.infer<typeof AgentInfo>;

export const Image = z.object({
  type: z.literal("image"),
  data: z.base64(),
  mimeType: z.string().regex(/^image\/[\w.+-]+$/, "expected an image type such as image/png"),
});

export const StreamingBehavior = z.enum(["steer", "followUp"]);

/** The event that a message was made from, as it was published. Clients draw this instead of the message's text. */
export const Trigger = z.object({
  deliveryId: z.string(),
  eventId: z.string(),
  type: z.string(),
  summary: z.string().optional(),
  source: z.object({ kind: z.string(), id: z.string(), name: z.string().optional() }),
  payload: z.unknown(),
  prompt: z.string().optional().describe("What the route, the schedule or the parent told the agent to do"),
  responseRequired: z.literal(true).optional(),
  retry: z.literal(true).optional().describe("Only a reminder of a delivery that came earlier, with no payload"),
});
export type Trigger = z.infer<typeof Trigger>;

/** A message on its way to the transcript. */
export const InboxItem = z.object({
  id: z.string(),
  message: z.string(),
  images: z.array(Image).optional(),
  imageIds: z.array(z.string()).optional().describe("Attachments that the model is shown as images"),
  behavior: StreamingBehavior,
  sender: z.string().optional().describe("The name of the token that sent it"),
  trigger: Trigger.optional(),
  reminder: z.string().optional().describe("Sent instead if the model can still see the trigger's first message"),
});
export type InboxItem = z.infer<typeof InboxItem>;

export const Disposition = z.enum(["started", "queued", "handled"]);
export type Disposition = z.infer<typeof Disposition>;

export const Queue = z.object({ steering: z.array(z.string()), followUp: z.array(z.string()) });
export type Queue = z.infer<typeof Queue>;

export const LogLevel = z.enum(LOG_LEVELS);
export type LogLevel = z.infer<typeof LogLevel>;

export const LogLine = z.object({ level: LogLevel, ns: z.string(), msg: z.string(), data: z.unknown().optional() });
export type LogLine = z.infer<typeof LogLine>;

export const LogEntry = LogLine.extend({ id: z.number(), ts: z.number() });
export type LogEntry = z.infer<typeof LogEntry>;

/** One key of shared state. A deleted key has no `json`, and keeps its `rev` so that it goes on rising. */
export const StateEntry = z.object({ key: z.string(), rev: z.number(), json: z.string().optional() });
export type StateEntry = z.infer<typeof StateEntry>;

/** pi's `extension_ui_request`, whose other fields depend on `method`. */
export const UiRequest = z.looseObject({ type: z.literal("extension_ui_request"), id: z.string(), method: z.string() });
export type UiRequest = z.infer<typeof UiRequest>;

/** The fields of a dialog whose method is `approval`. It is answered with an action's id as `value`. */
export const Approval = z.object({
  title: z.string(),
  message: z.string().optional().describe("Markdown"),
  toolName: z.string().optional(),
  icon: z.string().optional(),
  fields: z.array(
    z.object({ key: z.string(), label: z.string(), value: z.string(), editable: z.boolean(), multiline: z.boolean() }),
  ),
  actions: z.array(z.object({ id: z.string(), label: z.string(), style: z.enum(["primary", "danger", "default"]) })),
});
export type Approval = z.infer<typeof Approval>;

export const UiResponse = z
  .object({
    type: z.literal("extension_ui_response").optional(),
    id: z.string(),
    value: z.string().optional(),
    edits: z.record(z.string(), z.string()).optional().describe("The editable fields of an approval that were changed"),
    confirmed: z.boolean().optional(),
    cancelled: z.literal(true).optional(),
  })
  .refine(
    ({ value, confirmed, cancelled }) => [value, confirmed, cancelled].filter((v) => v !== undefined).length === 1,
    "expected exactly one of value, confirmed and cancelled",
  );
export type UiResponse = z.infer<typeof UiResponse>;

export const Shortcut = z.object({ key: z.string(), description: z.string().optional() });

export type Shortcut = z.infer<typeof Shortcut>;

/** A step of a command that the user ran with `!`. */
export const ShellEvent = z.object({
  id: z.string(),
  phase: z.enum(["start", "output", "end"]),
  command: z.string().optional(),
  excludeFromContext: z.boolean().optional(),
  output: z.string().optional(),
  exitCode: z.number().nullish(),
  cancelled: z.boolean().optional(),
});

/** A tool that the host runs for the agent. */
export const HostToolSpec = z.object({ name: z.string(), description: z.string(), parameters: PiObject });
export type HostToolSpec = z.infer<typeof HostToolSpec>;

export const Tokens = z.object({
  input: z.number().describe("Without those read from or written to a cache"),
  output: z.number(),
  cacheRead: z.number(),
  cacheWrite: z.number(),
  cost: z.number().describe("US dollars"),
});
export type Tokens = z.infer<typeof Tokens>;

/** A message of a conversation that was held elsewhere. */
export const PastMessage = z.object({
  role: z.enum(["system", "user", "assistant"]),
  text: z.string(),
  images: z.array(Image).optional(),
  id: z.string().optional().describe("Becomes its messageId"),
});
export type PastMessage = z.infer<typeof PastMessage>;

export const Usage = z.object({
  model: ModelRef.optional().describe("Absent while no model is configured"),
  thinkingLevel: ThinkingLevel,
  stats: PiObject,
});
export type Usage = z.infer<typeof Usage>;

export const AgentDescription = z.object({
  systemPrompt: z.string(),
  tools: z.array(z.object({ name: z.string(), description: z.string(), parameters: z.unknown(), active: z.boolean() })),
  skills: z.array(z.object({ name: z.string(), description: z.string(), path: z.string() })),
  extensions: z.array(z.object({ path: z.string(), commands: z.array(z.string()), tools: z.array(z.string()) })),
});
export type AgentDescription = z.infer<typeof AgentDescription>;

export const ToolRun = z.object({
  content: z.array(PiObject),
  details: z.unknown().optional(),
  isError: z.boolean(),
  ui: z.array(z.unknown()),
  durationMs: z.number(),
});
export type ToolRun = z.infer<typeof ToolRun>;
