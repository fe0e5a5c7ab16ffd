import type { JsonAgentSessionEvent } from "@earendil-works/pi-coding-agent";
import type { Notice, NoticeType, RequestParams, RequestResult, RequestType } from "../../protocol/frames.ts";
import type { Control } from "../../protocol/stream.ts";
import type { Runner } from "../process/runner.ts";
import type { Dialog } from "./dialogs.ts";

export type Ending = "stopped" | "shutdown" | "moved";

export type PiEvent =
  JsonAgentSessionEvent | { type: "extension_error"; extensionPath: string; event: string; error: string };

/** A handler that returns a promise holds back the runner's later frames until it settles. */
type Handler<F> = ((frame: F) => void) | ((frame: F) => Promise<unknown>);

export type FrameHandlers = { [T in NoticeType]?: Handler<Notice<T>> } & {
  [T in PiEvent["type"]]?: Handler<Extract<PiEvent, { type: T }>>;
};

export type RequestHandlers = {
  [T in RequestType]?: (params: RequestParams<T>) => RequestResult<T> | Promise<RequestResult<T>>;
};

/** The host's side of one concern of a session. Each frame type belongs to one bridge. */
export interface Bridge {
  frames?: FrameHandlers;
  requests?: RequestHandlers;
  /** The session has been read from the store, and has no runner. */
  restore?(): Promise<void>;
  /** There may be work for it in the store. */
  hasWork?(): void;
  /** A runner is ready. */
  live?(): void;
  /** A turn has ended by itself, and is stored. `taken` names the inbox items that it answered. */
  turnEnded?(end: { aborted: boolean; errorText?: string; taken: string[] }): Promise<void>;
  /** An extension has opened a dialog. */
  dialogOpened?(dialog: Dialog): void;
  /** The session has left this host's hands: it was stopped or erased, the host is shutting down, or it has moved. */
  ended?(how: Ending): void | Promise<void>;
  /** The runner has exited, for whatever reason. */
  release?(runner: Runner): void | Promise<void>;
  /** What a client that has just connected needs to know. */
  picture?(): Control[];
}
