import type { LogEntry, Queue, Shortcut, UiRequest } from "../../protocol/agent.ts";
import { DIALOG_METHODS } from "../../protocol/constants.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Chunk, Control, ReloadStatus, SessionSnapshot } from "../../protocol/stream.ts";
import type { Link } from "./connection.ts";
import { type Item, withChunk } from "./items.ts";

/** All that the app knows of one session. */
export interface View {
  link: Link;
  status?: Extract<Control, { control: "session-status" }>;
  snapshot?: SessionSnapshot;
  reload?: ReloadStatus;
  /** Rises with each runner, whose routes, tools and panel may be new. */
  starts: number;

  /** Absent until it has been read. */
  history?: Item[];
  /** How many of those rows came from earlier pages. */
  earlier: number;
  hasMore: boolean;
  /** History has every turn that began by this event, even one whose end the stream has yet to bring. */
  asOf: number;
  /** Turns as the stream tells them, until they have ended and history has them. The last may be running. */
  turns: { items: Item[]; startId: number; endId?: number }[];
  lastError?: string;
  /** What pi is doing in place of answering. */
  detour?: string;

  queue: Queue;
  dialogs: UiRequest[];
  statuses: Record<string, string | undefined>;
  widgets: Record<string, { lines: string[]; isBelow: boolean } | undefined>;
  title?: string;
  workingMessage?: string;
  shortcuts: Shortcut[];
  shared: ReadonlyMap<string, { value: unknown; rev: number }>;
  logs: LogEntry[];
}

/** What the stream says again from scratch after a reset. */
const STREAMED = {
  turns: [],
  queue: { steering: [], followUp: [] },
  dialogs: [],
  statuses: {},
  widgets: {},
  shortcuts: [],
  shared: new Map(),
  logs: [],
  title: undefined,
  workingMessage: undefined,
  reload: undefined,
  detour: undefined,
} satisfies Partial<View>;

export const EMPTY_VIEW: View = { ...STREAMED, link: "connecting", starts: 0, earlier: 0, asOf: 0, hasMore: false };

export function afterChunk({ turns }: View, chunk: Chunk, id: number): Partial<View> {
  if (chunk.type === "start") return { turns: [...turns, { items: [], startId: id }], lastError: undefined };
  if (chunk.type === "data-pi-compaction")
    return { detour: chunk.data.phase === "start" ? "Compacting the conversation" : undefined };
  if (chunk.type === "data-pi-auto-retry") {
    const { phase, attempt, maxAttempts, errorMessage } = chunk.data;
    return {
      detour: phase === "start" ? `Trying again (${attempt} of ${maxAttempts}) after: ${errorMessage}` : undefined,
    };
  }
  const turn = turns.at(-1);
  if (!turn || turn.endId) return {};
  const isEnd = chunk.type === "finish" || chunk.type === "abort" || chunk.type === "error";
  return {
    turns: turns.with(-1, { ...turn, items: withChunk(turn.items, chunk), endId: isEnd ? id : undefined }),
    ...((isEnd || chunk.type === "text-start") && { detour: undefined }),
    ...(chunk.type === "error" && { lastError: chunk.errorText }),
  };
}

/** State changes are left to the caller, which takes a burst of them in one copy. */
export function afterControl(view: View, payload: Control): Partial<View> {
  switch (payload.control) {
    case "session-status": {
      const isNewRunner = payload.state === "ready" && !payload.asleep && view.status !== undefined;
      return {
        ...(payload.reset && STREAMED),
        status: payload,
        ...(isNewRunner && { starts: view.starts + 1, reload: undefined }),
      };
    }
    case "session-state":
      return { snapshot: payload.snapshot };
    case "reload":
      return { reload: payload };
    case "queue":
      return { queue: payload };
    case "logs":
      return { logs: [...view.logs, ...payload.entries].slice(-LIMITS.logEntries) };
    case "extension-ui":
      return afterRequest(view, payload.request);
    case "extension-ui-closed":
      return { dialogs: view.dialogs.filter(({ id }) => id !== payload.id) };
    default:
      return {};
  }
}

function afterRequest({ dialogs, statuses, widgets }: View, request: UiRequest): Partial<View> {
  if (DIALOG_METHODS.some((method) => method === request.method)) return { dialogs: [...dialogs, request] };
  const {
    statusKey,
    statusText,
    widgetKey,
    widgetLines: lines,
    widgetPlacement,
    title,
    message,
    shortcuts = [],
  } = Object(request);
  const changes: Record<string, Partial<View>> = {
    setStatus: { statuses: { ...statuses, [statusKey]: statusText } },
    setWidget: { widgets: { ...widgets, [widgetKey]: lines && { lines, isBelow: widgetPlacement === "belowEditor" } } },
    setTitle: { title },
    setWorkingMessage: { workingMessage: message },
    setShortcuts: { shortcuts },
  };
  return changes[request.method] ?? {};
}
