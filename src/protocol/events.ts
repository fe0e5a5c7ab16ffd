import * as z from "zod";
import { StreamingBehavior, ThinkingLevel, UiRequest } from "./agent.ts";
import { LIMITS } from "./limits.ts";
import { templateProblem } from "./template.ts";

const line = (max: number) =>
  z
    .string()
    .min(1)
    .max(max)
    .regex(/^[^\0]*$/, "must not contain NUL");
export const Id = line(200);
export const Payload = z.record(z.string(), z.unknown());

export const EventType = z
  .string()
  .max(200)
  .regex(/^[a-z0-9][a-z0-9_-]*:[a-z0-9][a-z0-9_.-]*$/, "must be namespace:name in lower case, such as orders:created");

export const Template = z
  .string()
  .max(LIMITS.eventTextChars)
  .superRefine((text, context) => {
    const message = templateProblem(text);
    if (message) context.addIssue({ code: "custom", message });
  })
  .describe("What the agent is told to do. {{a.b}} is that field of the payload");

const Scalar = z.union([z.string().max(1000), z.number(), z.boolean()]);

export const Filter = z
  .strictObject({
    field: line(200)
      .regex(/^[^.]+(\.[^.]+)*$/, "must be a key or a dotted path, such as issue.user.login")
      .describe("A key of the payload, or a dotted path"),
    value: z
      .union([Scalar, z.array(Scalar).min(1).max(100)], "must be a string, number or boolean, or a list of them")
      .describe("A list means any of them"),
    op: z.enum(["eq", "contains"]).optional(),
    caseSensitive: z.boolean().optional(),
  })
  .refine(({ op, value }) => op !== "contains" || [value].flat().every((one) => typeof one === "string"), {
    path: ["value"],
    error: "must be text for contains",
  });
export type Filter = z.infer<typeof Filter>;

/** Which events of a type a route takes. */
export const Selection = z.object({
  params: Payload.optional().describe("For the type's source, such as a schedule's cron"),
  filters: z.array(Filter).max(50).optional(),
  filterMode: z.enum(["and", "or"]).optional(),
});

const SpawnModel = z.object({ provider: line(200), id: line(200) });

export const SpawnSpec = z.strictObject({
  runnerId: Id.optional(),
  promptTemplate: Template.optional(),
  cwd: line(4096).optional(),
  model: SpawnModel.optional(),
  effort: ThinkingLevel.optional(),
  autoClose: z.boolean().optional().describe("Stop the session once it has finished; true by default"),
  concurrency: z.int().min(1).max(100).optional().describe("Sessions at work at once; 4 by default"),
});
export type SpawnSpec = z.infer<typeof SpawnSpec>;

export const OfflinePolicy = z.enum(["wait", "wake", "fail"]).describe("What to do if the session is stopped");
export type OfflinePolicy = z.infer<typeof OfflinePolicy>;

export const RouteTarget = z.discriminatedUnion("kind", [
  z.strictObject({
    kind: z.literal("session"),
    sessionId: Id.describe("Or default"),
    offlinePolicy: OfflinePolicy.optional(),
    wake: z.boolean().optional().describe('The same as offlinePolicy "wake"'),
    runnerId: Id.optional(),
  }),
  z.strictObject({ kind: z.literal("spawn"), spec: SpawnSpec.default({}) }),
]);
export type RouteTarget = z.infer<typeof RouteTarget>;

const routeFields = {
  eventType: EventType,
  target: RouteTarget,
  deliverAs: StreamingBehavior.optional().describe("followUp by default"),
  ...Selection.shape,
  promptTemplate: Template.optional(),
  disabled: z.boolean().optional(),
};

export const EventRoute = z.object({
  ...routeFields,
  routeId: z.string(),
  deliverAs: StreamingBehavior,
  origin: z.enum(["agent", "ui", "config", "api"]).describe("A config route is changed in its file, not here"),
  name: z.string().optional().describe("In the agent's definition"),
  ownerUserId: z.string(),
  createdAt: z.iso.datetime(),
  nextRunAt: z.iso.datetime().optional().describe("Of a schedule"),
});
export type EventRoute = z.infer<typeof EventRoute>;

/** A misspelt field is refused, as it would widen the route. Those that only the host writes are ignored. */
export const RouteInput = z.strictObject({ ...EventRoute.partial().shape, ...routeFields });
export type RouteInput = z.infer<typeof RouteInput>;

export const RouteQuery = z.object({
  eventType: EventType.optional(),
  sessionId: Id.optional(),
  schedules: z.stringbool().optional().describe("Only schedules, or none"),
  limit: z.coerce.number().int().min(1).optional().describe("Only the newest so many"),
});

export const ACTIONS = ["approve", "cancel", "edit", "ack", "followUp"] as const;

export const ResponseContract = z.strictObject({
  actions: z.array(line(100)).min(1).max(20).optional(),
  ttlMs: z.int().min(1).max(1e11).optional(),
  escalate: z.boolean().optional().describe("Whether it goes to the parent, then the person, once ttlMs is up"),
});
export type ResponseContract = z.infer<typeof ResponseContract>;

export const EventSource = z.object({
  kind: z.enum(["session", "service", "webhook", "api", "scheduler"]),
  id: Id,
  name: line(200).optional(),
  auth: z.enum(["token", "session", "service", "signature", "host"]).describe("What vouches for it"),
});
export type EventSource = z.infer<typeof EventSource>;

/** What any publisher says of an event. */
export const EventInput = z.object({
  type: EventType,
  payload: Payload.default({}),
  summary: z.string().max(2000).optional(),
  fireId: Id.optional().describe("A repeat with the same one publishes nothing"),
  responseContract: ResponseContract.optional(),
});
export type EventInput = z.infer<typeof EventInput>;

export const Publish = z.strictObject({
  ...EventInput.shape,
  source: EventSource.omit({ auth: true }).partial().optional(),
  routeIds: z.array(Id).max(100).optional().describe("Consider only these routes"),
  target: z
    .strictObject({ sessionId: Id, deliverAs: StreamingBehavior.optional(), wake: z.boolean().optional() })
    .optional()
    .describe("A session that gets it whatever the routes say; steer by default"),
});

export const StoredEvent = EventInput.extend({
  eventId: z.string(),
  source: EventSource,
  ts: z.iso.datetime(),
  fullOutput: z.string().optional().describe("A child's last reply, if its summary is cut"),
});
export type StoredEvent = z.infer<typeof StoredEvent>;

export const EventQuery = z.object({
  type: EventType.optional(),
  before: z
    .union([z.iso.datetime({ offset: true }), z.string().regex(/^evt_\w+$/)], "must be an ISO time or an eventId")
    .optional(),
  limit: z.coerce.number().int().min(1).default(100).describe("At most 500 are returned"),
  runnerId: Id.optional(),
});

export const Answer = z.object({
  response: z.string().max(LIMITS.eventTextChars).regex(/\S/, "must not be blank"),
  action: line(100).optional(),
});
export type Answer = z.infer<typeof Answer>;

export const Delivery = z.object({
  deliveryId: z.string(),
  eventId: z.string(),
  eventType: z.string(),
  sessionId: z.string(),
  routeId: z.string().optional(),
  deliverAs: StreamingBehavior,
  status: z.enum(["pending", "delivered", "handled", "failed", "responded", "escalated", "expired"]),
  outcome: z.enum(["running", "completed", "failed"]).optional().describe("How its turn ended"),
  queued: z.literal(true).optional().describe("Its session waits for another of its route's to finish"),
  error: z.string().optional().describe("Why the last attempt failed"),
  retryAt: z.iso.datetime().optional(),
  result: z.string().optional().describe("The start of the agent's last reply in that turn"),
  respondable: z.boolean(),
  actions: z.array(z.string()).optional(),
  response: z.object({ action: z.string().optional(), text: z.string() }).optional(),
  responseRelayPending: z.literal(true).optional(),
  createdAt: z.iso.datetime(),
  deliveredAt: z.iso.datetime().optional(),
  respondedAt: z.iso.datetime().optional(),
  expiresAt: z.iso.datetime().optional(),
});
export type Delivery = z.infer<typeof Delivery>;

export const Published = z.object({
  eventId: z.string(),
  created: z.boolean().describe("False for a repeat of a fireId"),
  deliveries: z.array(Delivery.pick({ deliveryId: true, sessionId: true, status: true })),
  spawnedSessions: z.array(z.string()),
});
export type Published = z.infer<typeof Published>;

const TriggerParam = z.object({
  name: line(200),
  label: z.string(),
  type: z.enum(["string", "number", "boolean", "json"]).default("string"),
  description: z.string().optional(),
  required: z.boolean().optional(),
  default: z.unknown().optional(),
  enum: z.array(Scalar).optional(),
  multiselect: z.boolean().optional(),
});

/** A type of event that can be subscribed to. Types need not be declared. */
export const TriggerDef = z.object({
  type: EventType,
  label: z.string(),
  description: z.string().optional(),
  schema: Payload.optional().describe("JSON Schema of the payload"),
  params: z.array(TriggerParam).optional(),
});
export type TriggerDef = z.infer<typeof TriggerDef>;

export const WebhookInput = z.strictObject({
  name: line(100),
  source: line(200).optional().describe("Who calls it, for people to read"),
  eventFilter: z
    .union([line(200), z.array(line(200)).max(100)])
    .nullish()
    .describe("The values of externalType to take; for GitHub also issues.opened and the like"),
  secret: z.string().min(16).max(500).optional().describe("One is made if neither this nor secretEnv is given"),
  secretEnv: line(200).optional().describe("The variable that holds the secret"),
  runnerId: Id.nullish().describe("With this or a prompt, each call starts a session"),
  cwd: line(4096).nullish(),
  prompt: Template.nullish(),
  model: SpawnModel.nullish(),
  enabled: z.boolean().optional(),
});
export type WebhookInput = z.infer<typeof WebhookInput>;

export const Webhook = z.object({
  ...WebhookInput.shape,
  id: z.string(),
  eventType: z.string(),
  path: z.string().describe("Where to POST, from the host's root"),
  enabled: z.boolean(),
  declared: z.literal(true).optional().describe("In the agent's definition, and changed only there"),
  createdAt: z.iso.datetime(),
});
export type Webhook = z.infer<typeof Webhook>;

const attention = {
  id: z.string(),
  sessionId: z.string(),
  sessionName: z.string().optional(),
  since: z.iso.datetime(),
};

/** Something that waits for a person. */
export const AttentionItem = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("dialog"), ...attention, request: UiRequest, expiresAt: z.iso.datetime().optional() }),
  z.object({
    kind: z.enum(["escalation", "failed"]),
    ...attention,
    delivery: Delivery,
    event: StoredEvent,
  }),
]);
export type AttentionItem = z.infer<typeof AttentionItem>;
