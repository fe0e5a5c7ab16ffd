import { createContext, useContext } from "react";
import { createStore, useStore } from "zustand";
import type { Control, StreamEvent } from "../../protocol/stream.ts";
import { codeOf, get, post, sessionPath } from "../api.ts";
import { type Draft, draftOf } from "../composer/draft.ts";
import { formatDuration } from "../ui/format.ts";
import { toast, toastError } from "../ui/toasts.tsx";
import { Connection, type Link } from "./connection.ts";
import { HistoryPages } from "./history.ts";
import { afterChunk, afterControl, EMPTY_VIEW, type View } from "./view.ts";

/** However fast events come, the page is drawn no more often than this. */
const DRAW_EVERY_MS = 30;

/** One session, kept up to date from its stream and its history for as long as it is open in the app. */
export class Session {
  readonly store = createStore<View>(() => EMPTY_VIEW);
  readonly path: string;
  readonly draft: Draft;
  readonly #pages: HistoryPages;
  #view = EMPTY_VIEW;
  #wasRead = Promise.resolve(false);
  #connection?: Connection;
  #drawTimer?: ReturnType<typeof setTimeout>;

  constructor(readonly id: string) {
    this.path = sessionPath(id);
    this.draft = draftOf(id);
    this.#pages = new HistoryPages(this.path);
  }

  /** Returns what closes it again. */
  open(): () => void {
    const lifetime = new AbortController();
    const handlers = { onEvent: this.#onEvent.bind(this), onLink: this.#onLink.bind(this) };
    this.#connection = new Connection(this.path, handlers, lifetime.signal);
    return () => lifetime.abort();
  }

  get<T>(path: string, query?: Parameters<typeof get>[1], signal?: AbortSignal): Promise<T> {
    return get(this.path + path, query, signal);
  }

  post<T>(path: string, body?: unknown): Promise<T> {
    return post(this.path + path, body);
  }

  /** For a button: a failure is shown, and there is nothing else to do about it. */
  act(path: string, body?: unknown): void {
    this.post(path, body).catch(toastError);
  }

  async resume(): Promise<void> {
    await post("/api/sessions", { resumeId: this.id }).finally(() => this.#connection?.restart());
  }

  async readEarlier(): Promise<void> {
    this.#update(await this.#pages.readEarlier());
    this.#draw();
  }

  #onLink(link: Link): void {
    if (link === this.#view.link) return;
    // A stopped session has no stream to ask for a read.
    if (link === "stopped") this.#readNewest();
    // Only a read that failed is made again: any other would run ahead of the turns that the stream is about to replay.
    else if (this.#view.link === "reconnecting") void this.#wasRead.then((wasRead) => wasRead || this.#readNewest());
    this.#update({ link });
  }

  #onEvent(event: StreamEvent, id: number): void {
    if (event.kind === "uiMessageChunk") {
      this.#update(afterChunk(this.#view, event.chunk, id));
      if (this.#view.turns.at(-1)?.endId !== id) return;
      // History comes by another connection, and may have got here first.
      if (this.#pages.has(id)) this.#update({ turns: this.#unsettledTurns() });
      else this.#readNewest();
    } else {
      this.#update(afterControl(this.#view, event.payload));
      this.#react(event.payload);
    }
  }

  #react(payload: Control): void {
    if (payload.control === "history" || (payload.control === "session-status" && payload.reset)) this.#readNewest();
    if (payload.control === "reload" && payload.phase === "done")
      toast(`Reloaded in ${formatDuration(payload.durationMs ?? 0)}`);
    if (payload.control === "error" && !payload.message.startsWith("session ended")) toast(payload.message, "error");
    if (payload.control === "state") {
      // Copied once between two draws, however many keys change.
      const { shared: current } = this.#view;
      const isDrawn = current === this.store.getState().shared || current === EMPTY_VIEW.shared;
      const shared = isDrawn ? new Map(current) : (current as Map<string, { value: unknown; rev: number }>);
      if (payload.deleted) shared.delete(payload.key);
      else shared.set(payload.key, { value: payload.value, rev: payload.rev });
      this.#update({ shared });
    }
    if (payload.control !== "extension-ui") return;
    const { method, message, notifyType, text, pasted, id } = Object(payload.request);
    if (method === "notify") toast(message, notifyType);
    if (method === "set_editor_text") this.draft.offer(id, text, pasted);
  }

  #readNewest(): void {
    this.#wasRead = this.#pages.readNewest(this.#view.turns.reduce((rows, { items }) => rows + items.length, 0)).then(
      (changes) => {
        this.#update({ ...changes, turns: this.#unsettledTurns() });
        this.#draw();
        return true;
      },
      (error) => {
        if (codeOf(error) && codeOf(error) !== "SESSION_NOT_FOUND") toastError(error);
        return false;
      },
    );
  }

  #unsettledTurns(): View["turns"] {
    return this.#view.turns.filter(({ endId }) => !this.#pages.has(endId));
  }

  #update(changes: Partial<View>): void {
    this.#view = { ...this.#view, ...changes };
    this.#drawTimer ??= setTimeout(() => this.#draw(), DRAW_EVERY_MS);
  }

  #draw(): void {
    clearTimeout(this.#drawTimer);
    this.#drawTimer = undefined;
    this.store.setState(this.#view, true);
  }
}

export const SessionContext = createContext<Session | undefined>(undefined);

export function useSession(): Session {
  return useContext(SessionContext) as Session;
}

export function useView<T>(select: (view: View) => T): T {
  return useStore(useSession().store, select);
}
