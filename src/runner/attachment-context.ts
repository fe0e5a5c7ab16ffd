import { randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { copyFile, mkdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import type { AttachmentToolContext, PutOutputInput, ToolOutputRef } from "../kit/index.ts";
import type { StoredAttachment } from "../protocol/attachments.ts";
import { toStateJson } from "../protocol/state-value.ts";
import type { HostLink } from "./host-link.ts";

/** The session's attachments. Bytes go through the disk, and only their names through the pipe. */
export class Attachments {
  constructor(
    private readonly host: HostLink,
    private readonly incomingDir: string,
  ) {}

  /** Rejects unless the attachment is this session's. */
  get(id: string, expiresInMs?: number): Promise<StoredAttachment> {
    return this.host.ask("attachment_get", { id, expiresInMs });
  }

  async add(
    input: PutOutputInput,
    options: { announce?: boolean; catalogKey?: string } = {},
  ): Promise<StoredAttachment> {
    const name = input?.name ?? (input && "path" in input ? basename(input.path) : undefined);
    if (typeof name !== "string") throw new TypeError("An attachment needs { bytes, name } or { path }.");
    const file = randomUUID();
    const draft = join(this.incomingDir, file);
    await mkdir(this.incomingDir, { recursive: true });
    try {
      if ("bytes" in input) await writeFile(draft, input.bytes);
      else if ((await stat(input.path)).isFile()) await copyFile(input.path, draft);
      else throw new Error(`${input.path} is not a file.`);
      return await this.host.ask("attachment_add", { file, name, mimeType: input.mimeType, ...options });
    } finally {
      await rm(draft, { force: true });
    }
  }

  /** What agents get. */
  readonly context: AttachmentToolContext = {
    available: true,
    resolve: async (id) => {
      const { attachment, path } = await this.get(id);
      return {
        meta: attachment,
        bytes: () => readFile(path),
        localPath: async () => path,
        url: async (options) => (await this.get(id, options?.expiresInMs)).displayUrl,
        stream: async () => createReadStream(path),
      };
    },
    putOutput: async (input) => toRef(await this.add(input)),
    publish: async (input) => toRef(await this.add(input, { announce: true })),
    listBySession: () => this.host.ask("attachment_list", {}),
    getMeta: async (id) => (await this.get(id)).meta,
    setMeta: async (id, meta) => this.host.ask("attachment_set_meta", { id, meta: JSON.parse(toStateJson(id, meta)) }),
  };
}

function toRef({ attachment: { id, name, mimeType }, displayUrl }: StoredAttachment): ToolOutputRef {
  return { attachmentId: id, displayUrl, name, mimeType };
}
