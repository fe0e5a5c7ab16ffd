import * as z from "zod";
import {
  AgentDescription,
  AgentInfo,
  Disposition,
  ErrorBody,
  HostToolSpec,
  InboxItem,
  LogLine,
  ModelRef,
  PastMessage,
  PiObject,
  Queue,
  ShellEvent,
  Shortcut,
  StateEntry,
  ThinkingLevel,
  ToolRun,
  UiRequest,
  UiResponse,
  Usage,
} from "./agent.ts";
import { Attachment, CatalogEntry, StoredAttachment } from "./attachments.ts";
import { ROUTE_METHODS } from "./constants.ts";
import { Answer, Published, Selection } from "./events.ts";
import { ProviderInfo } from "./providers.ts";
import { InstalledPackage, ServiceMessage, SessionOverlay } from "./services.ts";
import { SurfaceCall, SurfaceInfo, SurfaceResult } from "./surfaces.ts";

const Nothing = z.object({});
const command = <P extends z.ZodType, R extends z.ZodType>(params: P, result: R) => ({ params, result });

const Trust = z.object({
  decision: z.boolean().optional().describe("What the user said; it outranks pi's saved decisions"),
  save: z.boolean().optional(),
  inherit: z.boolean().describe("Whether a decision saved for a parent folder counts"),
  otherwise: z.boolean(),
});
export type Trust = z.infer<typeof Trust>;

const StateWrite = z.object({
  key: z.string(),
  json: z.string().optional().describe("Absent to delete the key"),
  rev: z.number().optional().describe("Refuse unless the key is at this revision"),
});

/** What the host can ask of a runner: `{type, id, ...params}`, answered by a `response` frame with that id. */
export const commands = {
  ping: command(Nothing, z.void()),
  warm_up: command(z.object({ compiler: z.boolean().describe("Whether new code is likely") }), z.void()),
  load: command(
    z.object({
      entry: z.string().optional().describe("Absent for pi's ordinary coding agent"),
      dir: z.string(),
      cwd: z.string(),
      agentDir: z.string().optional(),
      env: z.record(z.string(), z.string()).describe("The whole environment"),
      trust: z.object({ dir: Trust, cwd: Trust }),
      defaultModel: z.string().optional(),
      stub: z.enum(["never", "always", "if-no-model"]),
      flags: z.record(z.string(), z.string()),
      hosted: z
        .object({
          incomingDir: z.string(),
          workDir: z.string(),
          tools: z.array(HostToolSpec),
          hasParent: z.boolean(),
          awaitsStore: z
            .boolean()
            .describe("Whether its files are lost with the host, so that only what is stored counts"),
          blockedProviders: z.array(z.string()).describe("Those that were at work when the last runner blocked"),
          isOwnAgent: z.boolean().describe("Whether it is the local folder that the command names"),
        })
        .optional()
        .describe("Absent with no host"),
      state: z.array(StateEntry),
      trial: z.boolean().describe("Another runner is serving the session, and stays if this one fails"),
    }),
    z.void(),
  ),
  open: command(
    z.object({
      sessionId: z.string().optional(),
      dir: z.string().optional(),
      file: z.string().optional(),
      leafId: z.string().optional(),
      name: z.string().optional(),
      model: z.string().optional(),
      modelRequired: z.boolean().describe("Fail, instead of falling back, when `model` is unknown"),
      thinkingLevel: ThinkingLevel.optional(),
      state: z.array(StateEntry).optional().describe("The whole state, if it changed since `load`"),
    }),
    AgentInfo,
  ),
  shut_down: command(Nothing, z.void()),
  reply: command(
    z.object({ requestId: z.number(), data: z.unknown().optional(), problem: ErrorBody.optional() }),
    z.void(),
  ),
  resources: command(Nothing, z.object({ pinned: z.boolean(), ports: z.array(z.number()) })),
  route: command(
    z.object({
      name: z.string(),
      method: z.enum(ROUTE_METHODS),
      query: z.record(z.string(), z.string()),
      body: z.string().optional().describe("JSON text"),
      headers: z.record(z.string(), z.string()).optional(),
      caller: z.object({ name: z.string().optional() }).optional().describe("Absent if it brought no token"),
      callId: z.number().optional(),
    }),
    z.union([
      z.string().describe("JSON text"),
      z
        .object({
          status: z.number(),
          headers: z.array(z.tuple([z.string(), z.string()])),
          body: z.string().optional().describe("All of it, in base64"),
          file: z.string().optional().describe("Holds all of it, and is the host's to remove"),
        })
        .describe("A response, whose body is otherwise read next"),
    ]),
  ),
  route_read: command(
    z.object({ callId: z.number() }),
    z.string().nullable().describe("More of the body in base64, or null at its end"),
  ),
  route_cancel: command(z.object({ callId: z.number(), reason: z.string() }), z.void()),
  add_history: command(z.object({ messages: z.array(PastMessage) }), z.void()),
  deliver: command(z.object({ item: InboxItem }), Disposition),
  parent_answer: command(
    z.object({ eventId: z.string(), answer: Answer }),
    z.boolean().describe("Whether a tool was waiting for it"),
  ),
  state_write: command(StateWrite, z.number()),
  surface: command(SurfaceCall, SurfaceResult),
  list_surfaces: command(Nothing, z.array(SurfaceInfo)),
  catalog_list: command(z.object({ query: z.string() }), z.array(CatalogEntry)),
  catalog_materialize: command(z.object({ entryId: z.string() }), z.string().describe("The attachment's id")),
  describe_agent: command(Nothing, AgentDescription),
  run_tool: command(z.object({ name: z.string(), args: PiObject, timeoutMs: z.number() }), ToolRun),
  list_shortcuts: command(Nothing, z.array(Shortcut)),
  run_shortcut: command(
    z.object({ key: z.string(), editorText: z.string().optional().describe("What the input box holds") }),
    z.void(),
  ),
  complete_arguments: command(
    z.object({ name: z.string(), prefix: z.string() }),
    z.array(z.object({ value: z.string(), label: z.string(), description: z.string().optional() })),
  ),

  list_providers: command(Nothing, z.array(ProviderInfo)),
  list_packages: command(z.object({ agentDir: z.string().optional(), cwd: z.string() }), z.array(InstalledPackage)),
  service_message: command(z.object({ message: ServiceMessage }), z.void()),

  // Those of a service's process, which also takes the last one, `ping`, `resources` and `shut_down`.
  service_load: command(
    z.object({ entry: z.string(), dir: z.string(), runnerId: z.string(), url: z.string(), key: z.string() }),
    z.object({ id: z.string(), reconciles: z.boolean() }),
  ),
  service_open: command(Nothing, z.void()),
  service_session_ended: command(z.object({ sessionId: z.string() }), z.void()),
  service_reconcile: command(
    z.object({
      subscriptions: z.array(
        Selection.extend({
          subscriptionId: z.string(),
          sessionId: z.string(),
          triggerType: z.string(),
          runnerId: z.string(),
        }),
      ),
      options: z.object({
        mode: z.enum(["snapshot", "delta"]),
        action: z.enum(["subscribe", "update", "unsubscribe"]).optional(),
      }),
    }),
    z.void(),
  ),

  // pi's commands, of which the runner extends the first six.
  extension_ui_response: command(UiResponse, z.void()),
  abort: command(Nothing, z.void()),
  take_back: command(Nothing, z.array(z.string()).describe("The inbox items that were in pi's queues")),
  clear_queue: command(
    Nothing,
    Queue.extend({
      itemIds: z.array(z.string()),
      cancelledId: z.string().optional().describe("An item that pi had not been given yet"),
    }),
  ),
  get_available_models: command(Nothing, z.object({ models: z.array(z.looseObject({ provider: z.string() })) })),
  set_model: command(ModelRef, z.void()),
  set_thinking_level: command(z.object({ level: ThinkingLevel }), z.void()),
  set_session_name: command(z.object({ name: z.string() }), z.void()),
  get_state: command(Nothing, PiObject),
  get_session_stats: command(Nothing, PiObject),
  get_commands: command(Nothing, z.object({ commands: z.array(PiObject) })),
  get_fork_messages: command(
    Nothing,
    z.object({ messages: z.array(z.object({ entryId: z.string(), text: z.string() })) }),
  ),
  fork: command(
    z.object({ entryId: z.string() }),
    z.object({ text: z.string().optional(), cancelled: z.boolean().optional() }),
  ),
  new_session: command(Nothing, z.object({ cancelled: z.boolean() })),
  compact: command(z.object({ customInstructions: z.string().optional() }), PiObject),
};

export type CommandType = keyof typeof commands;
export type Params<T extends CommandType> = z.infer<(typeof commands)[T]["params"]>;
export type Result<T extends CommandType> = z.infer<(typeof commands)[T]["result"]>;

/** What a runner can ask of the host: a `request` frame with one of these names, answered by a `reply`. */
export const requests = {
  agent_state_read: command(z.object({ key: z.string().optional() }), z.array(StateEntry)),
  agent_state_write: command(StateWrite, z.number()),
  attachment_get: command(
    z.object({ id: z.string(), expiresInMs: z.number().min(0).max(1e13).optional() }),
    StoredAttachment,
  ),
  attachment_list: command(z.object({ catalogKey: z.string().optional() }), z.array(Attachment)),
  attachment_add: command(
    z.object({
      file: z.uuid().describe("Its name in the incoming folder"),
      name: z.string(),
      mimeType: z.string().optional(),
      announce: z.boolean().optional(),
      catalogKey: z.string().optional(),
    }),
    StoredAttachment,
  ),
  host_tool: command(z.object({ name: z.string(), args: PiObject }), PiObject),
  publish_event: command(z.object({ event: z.unknown(), sender: InboxItem.shape.sender }), Published),
  read_overlay: command(z.object({ dir: z.string() }), SessionOverlay),
  route_prompt: command(
    InboxItem.pick({ behavior: true, sender: true }).extend({ message: z.string().regex(/\S/, "must not be blank") }),
    z.object({ messageId: z.string(), disposition: Disposition }),
  ),
  stored: command(Nothing, z.void()),
  check_subscriptions: command(z.object({ subscriptions: z.unknown() }), z.void()),
  ask_parent: command(
    z.object({ type: z.enum(["ask_question", "plan_review"]), payload: PiObject, summary: z.string() }),
    z.string().describe("The event's id"),
  ),
  attachment_set_meta: command(z.object({ id: z.string(), meta: PiObject }), z.void()),
};

export type RequestType = keyof typeof requests;
export type RequestParams<T extends RequestType> = z.infer<(typeof requests)[T]["params"]>;
export type RequestResult<T extends RequestType> = z.infer<(typeof requests)[T]["result"]>;

/** What a runner says of its own accord, besides pi's events. */
const notices = {
  spare: Nothing,
  response: z.object({
    id: z.union([z.number(), z.string()]).optional(),
    success: z.boolean(),
    data: z.unknown().optional(),
    error: z.string().optional(),
    problem: ErrorBody.optional(),
  }),
  request: z.object({ requestId: z.number(), name: z.string(), params: z.unknown() }),
  load_failed: z.object({ problem: ErrorBody }),
  child: z.object({ group: z.number() }),
  imports: z.object({ files: z.array(z.string()) }),
  log: LogLine,
  state: z.object({ entries: z.array(StateEntry) }),
  state_pruned: z.object({ floor: z.number() }),
  transcript: z.object({
    file: z.string(),
    moved: z.object({ lastId: z.string(), leafId: z.string().nullable() }).optional(),
  }),
  busy: Nothing,
  idle: z.object({
    aborted: z.boolean(),
    errorText: z.string().optional(),
    returned: z.array(z.string()).describe("The inbox items that it left in pi's queues"),
    taken: z.array(z.string()).describe("Those that it took"),
  }),
  shell: ShellEvent,
  command_start: z.object({ itemId: z.string(), isGuest: z.boolean().describe("It runs amid another's turn") }),
  command_end: z.object({ itemId: z.string(), errorText: z.string().optional() }),
  usage: Usage,
  display_reset: Nothing,
  providers_at_work: z.object({ files: z.array(z.string()) }),
  service_message: z.object({ message: ServiceMessage }),
  service_port: z.object({ port: z.int().min(1).max(65_535) }),
  extension_ui_request: UiRequest,
  dialog_closed: z.object({ dialogId: z.string() }),
};

export type NoticeType = keyof typeof notices;
export type Notice<T extends NoticeType> = z.infer<(typeof notices)[T]>;

/** Throws if it is a notice, and malformed. */
export function checkNotice(frame: { type: string }): void {
  if (Object.hasOwn(notices, frame.type)) notices[frame.type as NoticeType].parse(frame);
}
