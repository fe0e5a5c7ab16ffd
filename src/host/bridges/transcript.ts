import { createReadStream } from "node:fs";
import { mkdir, rename, stat, writeFile } from "node:fs/promises";
import { dirname, relative, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { PiWebError } from "../../protocol/errors.ts";
import type { Notice, Params } from "../../protocol/frames.ts";
import { wholeLines } from "../../protocol/jsonl.ts";
import { type SessionChanges, titled } from "../../store/sessions.ts";
import type { EntryRow, TranscriptRow } from "../../store/tables.ts";
import { withParts } from "../attachments/mentions.ts";
import { parseEntry, previewOf, toMessage } from "../entries.ts";
import type { Session } from "../session.ts";
import { isInside } from "../source/paths.ts";
import type { Bridge, FrameHandlers, RequestHandlers } from "./bridge.ts";

const READ_BYTES = 256 * 1024;

/** Mirrors pi's transcript file into the store, from which history is read without waking anything. */
export class TranscriptBridge implements Bridge {
  /** Whether an inbox item has turned up in the transcript since the session was read from the store. */
  hasFoundMessage = false;
  #current?: TranscriptRow;
  /** Whether the active branch ends somewhere other than at the last entry. */
  #hasMoved = false;

  readonly frames: FrameHandlers = {
    transcript: async (notice) => {
      const { record, bridges, stream } = this.session;
      const before = record.leaf_id;
      await this.#follow(notice);
      if (record.leaf_id !== before && !bridges.turn.startedFrom) stream.control({ control: "history" });
    },
  };

  /** Frames are handled in order, so the answer itself says that all before it is stored. */
  readonly requests: RequestHandlers = { stored() {} };

  constructor(private readonly session: Session) {}

  get #dir(): string {
    return this.session.host.dataDir.sessionDir(this.session.id);
  }

  get #store() {
    return this.session.host.store.transcripts;
  }

  async restore(): Promise<void> {
    const { transcript_id } = this.session.record;
    if (transcript_id) this.#current = await this.#store.get(transcript_id);
    await this.#catchUp();
  }

  release(): Promise<void> {
    return this.#catchUp();
  }

  /** Says which file a new runner opens, after writing it again from the mirror if it has lost entries. */
  async prepare(): Promise<Pick<Params<"open">, "dir" | "file" | "leafId">> {
    const current = this.#current;
    if (current && (await this.#sizeOf(current)) < current.mirrored_bytes) await this.#rebuild(current);
    await this.#catchUp();
    return { dir: this.#dir, file: current?.file, leafId: this.session.record.leaf_id ?? undefined };
  }

  /** The messages on the active branch, oldest first: the last `limit` of those before the entry `before`. */
  async history({ limit = 1e9, before, settled }: { limit?: number; before?: string; settled?: boolean }) {
    const { record, bridges, stream } = this.session;
    const {
      transcript_id,
      leaf_id,
      eventId: asOf,
    } = (settled && bridges.turn.startedFrom) || { ...record, eventId: stream.lastId };
    const leaf = before ?? leaf_id;
    // One more than asked for shows whether there is an earlier page.
    const rows = transcript_id && leaf ? await this.#store.branch(transcript_id, leaf, limit + (before ? 2 : 1)) : [];
    if (before && rows.pop()?.id !== before) {
      throw new PiWebError("INVALID_PARAM", "before is not the entryId of a message here.", { fields: ["before"] });
    }
    const page = rows.slice(-limit);
    const messages = page.map(({ json }) => {
      const message = toMessage(JSON.parse(this.session.bridges.attachments.withFreshLinks(json))) ?? {
        role: "unknown",
      };
      return message.role === "user" ? { ...message, content: withParts(this.session, message.content) } : message;
    });
    return { messages, asOf, before: rows.length > page.length ? page[0]?.id : undefined };
  }

  /** pi's file, as the store has it. */
  async lines(): Promise<string[]> {
    return this.#current ? (await this.#store.lines(this.#current.id)).map(({ json }) => `${json}\n`) : [];
  }

  async #follow({ file: path, moved }: Notice<"transcript">): Promise<void> {
    const { session } = this;
    const file = isInside(path, this.#dir) ? relative(this.#dir, path) : path;
    if (file !== this.#current?.file) {
      const next = await this.#store.findOrCreate(session.id, file);
      await session.update({ transcript_id: next.id, leaf_id: await this.#store.lastEntryId(next.id) });
      this.#current = next;
    }
    await this.#catchUp();
    // pi moves to another branch without writing anything, so only the runner can say that it has.
    const lastId =
      this.#current && (moved || this.#hasMoved) ? await this.#store.lastEntryId(this.#current.id) : undefined;
    if (lastId === undefined) return;
    this.#hasMoved = moved?.lastId === lastId;
    await session.update({ leaf_id: moved && this.#hasMoved ? moved.leafId : lastId });
  }

  async #catchUp(): Promise<void> {
    const current = this.#current;
    if (!current || (await this.#sizeOf(current)) <= current.mirrored_bytes) return;
    const file = createReadStream(this.#pathOf(current), { start: current.mirrored_bytes, highWaterMark: READ_BYTES });
    await pipeline(file, wholeLines(), async (chunks) => {
      for await (const chunk of chunks) await this.#mirror(current, chunk);
    });
  }

  /** A line that does not parse was cut by a crash. pi skips it too. */
  async #mirror(current: TranscriptRow, chunk: Buffer): Promise<void> {
    const { session } = this;
    const changes: SessionChanges = { transcript_id: current.id };
    const entries: EntryRow[] = [];
    const delivered: string[] = [];
    let calledTool = false;
    for (const json of chunk.toString().split("\n")) {
      const entry = parseEntry(json);
      if (!entry) continue;
      const message = toMessage(entry);
      const shown = message ? 1 : 0;
      const line = current.mirrored_lines + entries.length;
      entries.push({ transcript_id: current.id, id: entry.id, parent_id: entry.parentId ?? null, line, shown, json });
      if (line > 0) changes.leaf_id = entry.id;
      if (shown) changes.updated_at = Date.now();
      if (entry.inboxId) delivered.push(entry.inboxId);
      calledTool ||= Array.isArray(message?.content) && message.content.some((part) => part?.type === "toolCall");
      const row = { ...session.record, ...changes };
      if (entry.type === "session_info") Object.assign(changes, titled({ ...row, name: entry.name || null }));
      if (message?.role === "user" && !row.preview)
        Object.assign(changes, titled({ ...row, preview: previewOf(message) }));
    }
    const transcript = {
      ...current,
      mirrored_bytes: current.mirrored_bytes + chunk.length,
      mirrored_lines: current.mirrored_lines + entries.length,
    };
    await this.#store.advance({ transcript, entries, delivered, calledTool, session: changes });
    Object.assign(current, transcript);
    Object.assign(session.record, changes);
    this.hasFoundMessage ||= delivered.length > 0;
    session.bridges.inbox.arrived(delivered);
    if (changes.name !== undefined) session.publishSnapshot();
  }

  async #rebuild(current: TranscriptRow): Promise<void> {
    const path = this.#pathOf(current);
    const lines = await this.lines();
    await mkdir(dirname(path), { recursive: true });
    await writeFile(`${path}.rebuilt`, lines);
    current.mirrored_bytes = (await stat(`${path}.rebuilt`)).size;
    await this.#store.advance({
      transcript: current,
      entries: [],
      delivered: [],
      session: { transcript_id: current.id },
    });
    await rename(`${path}.rebuilt`, path);
    this.session.bridges.log.host("warn", `${path} had lost entries, and was written again from the store.`);
  }

  #pathOf({ file }: TranscriptRow): string {
    return resolve(this.#dir, file);
  }

  async #sizeOf(transcript: TranscriptRow): Promise<number> {
    return (await stat(this.#pathOf(transcript)).catch(() => undefined))?.size ?? 0;
  }
}
