import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Attachment, StoredAttachment } from "../../protocol/attachments.ts";
import { PiWebError } from "../../protocol/errors.ts";
import type { RequestParams } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { AttachmentRow } from "../../store/tables.ts";
import { attachmentsDir, cleanName, cleanType, describe, pathOf } from "../attachments/files.ts";
import { LINK } from "../attachments/links.ts";
import type { Session } from "../session.ts";
import type { Bridge, RequestHandlers } from "./bridge.ts";

/** The files that belong to a session. Nothing here can name another session's. */
export class AttachmentsBridge implements Bridge {
  readonly #rows = new Map<string, AttachmentRow>();
  #storing = 0;

  readonly requests: RequestHandlers = {
    attachment_get: async ({ id, expiresInMs }) => {
      const stored = this.get(id, expiresInMs);
      if (this.session.host.peers.isShared && !existsSync(stored.path)) await this.#fetch(id, stored.path);
      return stored;
    },
    attachment_list: ({ catalogKey }) => this.list(catalogKey),
    attachment_add: (file) => this.adopt(file, "tool-output"),
    attachment_set_meta: async ({ id, meta }) => {
      const row = this.#row(id);
      await this.session.host.store.attachments.setMeta(id, JSON.stringify(meta));
      row.meta = JSON.stringify(meta);
    },
  };

  constructor(private readonly session: Session) {}

  /** Where a file is written until it is whole. */
  get incomingDir(): string {
    return join(attachmentsDir(this.session.host.dataDir, this.session.id), "incoming");
  }

  async restore(): Promise<void> {
    for (const row of await this.session.host.store.attachments.list(this.session.id)) this.#rows.set(row.id, row);
    await rm(this.incomingDir, { recursive: true, force: true });
  }

  has(id: string): boolean {
    return this.#rows.has(id);
  }

  get(id: string, expiresInMs?: number): StoredAttachment {
    const { dataDir, links } = this.session.host;
    const row = this.#row(id);
    const meta = row.meta === null ? undefined : JSON.parse(row.meta);
    return { attachment: describe(row), path: pathOf(dataDir, row), displayUrl: links.url(id, expiresInMs), meta };
  }

  /** Oldest first. */
  list(catalogKey?: string): Attachment[] {
    return [...this.#rows.values()].filter((row) => !catalogKey || row.catalog_key === catalogKey).map(describe);
  }

  /** Makes an attachment of a whole file in the incoming folder. */
  async adopt(input: RequestParams<"attachment_add">, origin: Attachment["origin"]): Promise<StoredAttachment> {
    if (this.#rows.size + this.#storing >= LIMITS.attachmentsPerSession) {
      throw new PiWebError("TOO_MANY_REQUESTS", `The session already has ${LIMITS.attachmentsPerSession} attachments.`);
    }
    this.#storing++;
    const row = await this.#store(input, origin).finally(() => this.#storing--);
    this.#rows.set(row.id, row);
    const stored = this.get(row.id);
    const { attachment, displayUrl } = stored;
    if (input.announce) this.session.stream.control({ control: "attachment", event: "added", attachment, displayUrl });
    return stored;
  }

  /** Renews every link in `json` to an attachment of this session's, since stored ones expire. */
  withFreshLinks(json: string): string {
    return this.#rows.size === 0
      ? json
      : json.replace(LINK, (link, id) => (this.has(id) ? this.session.host.links.url(id) : link));
  }

  async #store(input: RequestParams<"attachment_add">, origin: Attachment["origin"]): Promise<AttachmentRow> {
    const { id: sessionId, host } = this.session;
    const draft = join(this.incomingDir, input.file);
    const name = cleanName(input.name);
    const row: AttachmentRow = {
      id: `att_${randomBytes(16).toString("base64url")}`,
      session_id: sessionId,
      name,
      mime_type: cleanType(input.mimeType, name),
      size: (await stat(draft)).size,
      origin,
      meta: null,
      catalog_key: input.catalogKey ?? null,
      created_at: Date.now(),
    };
    await rename(draft, pathOf(host.dataDir, row));
    await host.store.attachments.add(row, pathOf(host.dataDir, row));
    return row;
  }

  /** It came while another host had the session. */
  async #fetch(id: string, path: string): Promise<void> {
    const draft = join(this.incomingDir, id);
    await mkdir(this.incomingDir, { recursive: true });
    await writeFile(draft, this.session.host.store.attachments.bytes(id));
    await rename(draft, path);
  }

  #row(id: string): AttachmentRow {
    const row = this.#rows.get(id);
    if (!row) throw new PiWebError("ATTACHMENT_NOT_FOUND", `This session has no attachment ${id.slice(0, 100)}.`);
    return row;
  }
}
