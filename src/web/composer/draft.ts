import { createStore } from "zustand";
import { messageOf } from "../../protocol/errors.ts";
import { type Uploaded, upload } from "../api.ts";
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

/** What is in the composer. It survives a refresh, and is forgotten only once the host has acknowledged it. */
export class Draft {
  readonly store;
  readonly #key: string;
  readonly #uploads = new Map<string, AbortController>();
  readonly #sending = new Set<Contents>();

  constructor(
    sessionId: string,
    private readonly sessionPath: string,
  ) {
    this.#key = `draft ${sessionId}`;
    this.store = createStore<Contents>(() => recall(this.#key, { text: "", files: [] }));
    this.store.subscribe(() => this.#save());
  }

  setText(text: string): void {
    this.store.setState({ text });
  }

  /** Puts text back ahead of whatever has been typed since. */
  restore(text: string, files: DraftFile[] = []): void {
    this.store.setState((now) => merge([{ text, files }, now]));
  }

  /** An extension's text. The stream repeats it on each connect, which must not undo the user's edits. */
  offer(id: string, text: string | undefined, pasted: string | undefined): void {
    if (text === undefined || recall(`${this.#key} offer`, "") === id) return;
    remember(`${this.#key} offer`, id);
    this.setText(pasted === undefined ? text : this.store.getState().text + pasted);
  }

  attach(files: Iterable<File>): void {
    for (const file of files) {
      const key = `${Date.now()} ${Math.random()}`;
      const controller = new AbortController();
      const change = (changes: Partial<DraftFile>) =>
        this.store.setState((now) => ({
          files: now.files.map((one) => (one.key === key ? { ...one, ...changes } : one)),
        }));
      this.#uploads.set(key, controller);
      this.store.setState((now) => ({ files: [...now.files, { key, name: file.name, progress: 0 }] }));
      upload(`${this.sessionPath}/attachments`, file, (progress) => change({ progress }), controller.signal)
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
    remember(
      this.#key,
      text || files.length > 0 ? { text, files: files.filter(({ uploaded }) => uploaded) } : undefined,
    );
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
