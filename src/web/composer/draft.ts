import { createStore } from "zustand";
import type { Attachment } from "../../protocol/attachments.ts";
import { messageOf } from "../../protocol/errors.ts";
import { MARKER } from "../../protocol/markers.ts";
import { get, sessionPath, type Uploaded, upload } from "../api.ts";
import { recall, remember } from "../storage.ts";

export interface DraftFile {
  key: string;
  name: string;
  progress: number;
  uploaded?: Uploaded;
  error?: string;
}

interface Contents {
  text: string;
  files: DraftFile[];
}

interface Listed {
  attachments: (Attachment & { displayUrl: string })[];
}

const MARKER_LINE = new RegExp(`^${MARKER.source}$\\n*`, "gm");

const newKey = () => `${Date.now()} ${Math.random()}`;

const drafts = new Map<string, Draft>();

/** A draft outlasts its page, since an upload or a send may end after the user has gone to another session. */
export function draftOf(sessionId: string): Draft {
  const draft = drafts.get(sessionId) ?? new Draft(sessionId);
  drafts.set(sessionId, draft);
  return draft;
}

/** What is in the composer. It survives a refresh, and is forgotten only once the host has acknowledged it. */
export class Draft {
  readonly store;
  readonly #key: string;
  readonly #attachmentsPath: string;
  readonly #uploads = new Map<string, AbortController>();
  readonly #sending = new Set<Contents>();
  /** The text that the agent last gave or was given. */
  #knownToAgent = "";

  constructor(sessionId: string) {
    this.#attachmentsPath = `${sessionPath(sessionId)}/attachments`;
    this.#key = `draft ${sessionId}`;
    // This tab's own copy comes first: another tab may have changed the shared one.
    const shared = recall(this.#key, { text: "", files: [] });
    this.store = createStore<Contents>(() => recall(this.#key, shared, "sessionStorage"));
    this.store.subscribe(() => this.#save());
  }

  setText(text: string): void {
    this.store.setState({ text });
  }

  /** Puts text back ahead of whatever has been typed since. */
  restore(text: string, files: DraftFile[] = []): void {
    this.store.setState((now) => merge([{ text, files }, now]));
  }

  /** Puts back a message that the host has had, in which each attachment has become a marker. */
  async restoreSent(sent: string): Promise<void> {
    const ids = new Set([...sent.matchAll(MARKER)].map(([, id]) => id));
    // If they cannot be listed the markers stay, and still work when sent again.
    const listed = ids.size > 0 ? await get<Listed>(this.#attachmentsPath).catch(() => undefined) : undefined;
    const found = listed?.attachments.filter(({ id }) => ids.has(id)) ?? [];
    const nameOf = (id: string) => found.find((one) => one.id === id)?.name;
    const text = sent
      .replace(MARKER_LINE, (line, id) => (nameOf(id) ? "" : line))
      .replace(MARKER, (marker, id) => nameOf(id) ?? marker);
    const files = found.map(({ displayUrl, ...attachment }) => ({
      key: newKey(),
      name: attachment.name,
      progress: 1,
      uploaded: { attachment, displayUrl },
    }));
    this.restore(files.length > 0 ? text.trim() : text, files);
  }

  /** An extension's text. The stream repeats it on each connect, which must not undo the user's edits. */
  offer(id: string, text: string | undefined, pasted: string | undefined): void {
    if (text === undefined || recall(`${this.#key} offer`, "") === id) return;
    remember(`${this.#key} offer`, id);
    const typed = this.store.getState().text;
    if (pasted !== undefined) this.setText(typed + pasted);
    else if (typed === this.#knownToAgent) this.setText(text);
    // It cannot have meant to replace what it never saw.
    else if (!typed.includes(text)) this.restore(text);
    this.#knownToAgent = text;
  }

  /** The text, for an extension that may then replace it. */
  lend(): string {
    this.#knownToAgent = this.store.getState().text;
    return this.#knownToAgent;
  }

  attach(files: Iterable<File>): void {
    for (const file of files) {
      const key = newKey();
      const controller = new AbortController();
      const change = (changes: Partial<DraftFile>) =>
        this.store.setState((now) => ({
          files: now.files.map((one) => (one.key === key ? { ...one, ...changes } : one)),
        }));
      this.#uploads.set(key, controller);
      this.store.setState((now) => ({ files: [...now.files, { key, name: file.name, progress: 0 }] }));
      upload(this.#attachmentsPath, file, (progress) => change({ progress }), controller.signal)
        .then(
          (uploaded) => change({ uploaded }),
          (error) => change({ error: messageOf(error) }),
        )
        .finally(() => this.#uploads.delete(key));
    }
  }

  detach(key: string): void {
    this.#uploads.get(key)?.abort();
    this.store.setState(({ files }) => ({ files: files.filter((file) => file.key !== key) }));
  }

  /** Empties the composer at once, and fills it again if `send` fails. */
  async submit(send: (message: string, attachmentIds: string[]) => Promise<unknown>): Promise<void> {
    const contents = this.store.getState();
    this.#sending.add(contents);
    this.store.setState({ text: "", files: [] });
    try {
      await send(
        contents.text,
        contents.files.flatMap(({ uploaded }) => uploaded?.attachment.id ?? []),
      );
    } catch (error) {
      this.restore(contents.text, contents.files);
      throw error;
    } finally {
      this.#sending.delete(contents);
      this.#save();
    }
  }

  #save(): void {
    const { text, files } = merge([...this.#sending, this.store.getState()]);
    const saved = text || files.length > 0 ? { text, files: files.filter(({ uploaded }) => uploaded) } : undefined;
    remember(this.#key, saved);
    remember(this.#key, saved, "sessionStorage");
  }
}

function merge(all: Contents[]): Contents {
  return {
    text: all
      .map(({ text }) => text)
      .filter(Boolean)
      .join("\n\n"),
    files: all.flatMap(({ files }) => files),
  };
}
