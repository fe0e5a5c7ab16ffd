import * as z from "zod";
import {
  AgentInfo,
  Disposition,
  ErrorBody,
  InboxItem,
  LogLine,
  ModelRef,
  PiObject,
  Queue,
  StateEntry,
  ThinkingLevel,
  UiRequest,
  UiResponse,
  Usage,
} from "./agent.ts";
import { ROUTE_METHODS } from "./constants.ts";

const Nothing = z.object({});
const command = <P extends z.ZodType, R extends z.ZodType>(params: P, result: R) => ({ params, result });

const Trust = z.object({
  decision: z.boolean().optional().describe("What the user said; it outranks pi's saved decisions"),
  save: z.boolean().optional(),
  inherit: z.boolean().describe("Whether a decision saved for a parent folder counts"),
  otherwise: z.boolean(),
});
export type Trust = z.infer<typeof Trust>;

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
  resources: command(Nothing, z.object({ pinned: z.boolean(), ports: z.array(z.number()) })),
  route: command(
    z.object({
      name: z.string(),
      method: z.enum(ROUTE_METHODS),
      query: z.record(z.string(), z.string()),
      body: z.string().optional().describe("JSON text"),
    }),
    z.string().describe("JSON text"),
  ),
  deliver: command(z.object({ item: InboxItem }), Disposition),

  // pi's commands, of which the runner extends the first six.
  extension_ui_response: command(UiResponse, z.void()),
  abort: command(Nothing, z.void()),
  clear_queue: command(Nothing, Queue.extend({ itemIds: z.array(z.string()) })),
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
  compact: command(z.object({ customInstructions: z.string().optional() }), PiObject),
};

export type CommandType = keyof typeof commands;
export type Params<T extends CommandType> = z.infer<(typeof commands)[T]["params"]>;
export type Result<T extends CommandType> = z.infer<(typeof commands)[T]["result"]>;

/** What a runner says of its own accord, besides pi's events. */
export const notices = {
  spare: Nothing,
  response: z.object({
    id: z.union([z.number(), z.string()]).optional(),
    success: z.boolean(),
    data: z.unknown().optional(),
    error: z.string().optional(),
    problem: ErrorBody.optional(),
  }),
  load_failed: z.object({ problem: ErrorBody }),
  child: z.object({ group: z.number().int().min(2) }),
  imports: z.object({ files: z.array(z.string()) }),
  log: LogLine,
  state: z.object({ entries: z.array(StateEntry) }),
  transcript: z.object({
    file: z.string(),
    moved: z.object({ lastId: z.string(), leafId: z.string().nullable() }).optional(),
  }),
  busy: Nothing,
  idle: z.object({ aborted: z.boolean(), returned: z.array(z.string()) }),
  usage: Usage,
  extension_ui_request: UiRequest,
  dialog_closed: z.object({ dialogId: z.string() }),
};

export type NoticeType = keyof typeof notices;
export type Notice<T extends NoticeType> = z.infer<(typeof notices)[T]>;
