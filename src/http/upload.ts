import { randomUUID } from "node:crypto";
import { createWriteStream } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { Busboy, type BusboyHeaders } from "@fastify/busboy";
import { messageOf, PiWebError } from "../protocol/errors.ts";
import { collectGarbage } from "../protocol/garbage.ts";
import { formatBytes } from "../protocol/limits.ts";

/** Room for the form's own headers and boundaries. */
const FORM_OVERHEAD_BYTES = 64 * 1024;

const COLLECT_EVERY_BYTES = 4 * 1024 * 1024;

interface Received {
  file: string;
  name: string;
  mimeType: string;
}

/** Streams the form's `file` field into `dir`, and hands it to `use`. Whatever `use` leaves there is removed. */
export async function receiveFile<T>(
  request: Readable & Pick<IncomingMessage, "headers">,
  dir: string,
  limit: number,
  use: (file: Received) => Promise<T>,
): Promise<T> {
  const tooLarge = new PiWebError(
    "PAYLOAD_TOO_LARGE",
    `The file is larger than ${formatBytes(limit)}. PI_WEB_ATTACHMENT_MAX_BYTES sets this limit.`,
  );
  const noFile = (why: string) =>
    new PiWebError("NO_FILE", `${why} Send one multipart field named "file", as in: curl -F file=@notes.txt`);
  if (Number(request.headers["content-length"]) > limit + FORM_OVERHEAD_BYTES) throw tooLarge;
  let form: InstanceType<typeof Busboy>;
  try {
    const limits = { fileSize: limit, fields: 100, fieldSize: 1024 };
    form = new Busboy({ headers: request.headers as BusboyHeaders, limits });
  } catch (error) {
    throw noFile(`The body is not a form (${messageOf(error)}).`);
  }

  const file = randomUUID();
  await mkdir(dir, { recursive: true });
  const output = createWriteStream(join(dir, file));
  const closed = new Promise<void>((resolve) => output.on("close", resolve));
  try {
    const received = await new Promise<Received>((resolve, reject) => {
      let written: Promise<Received> | undefined;
      const broken = (error: unknown) => reject(noFile(`The form is broken: ${messageOf(error)}.`));
      output.on("error", reject);
      form.on("file", (field, content, name = "", _encoding, mimeType) => {
        content.on("error", broken).on("limit", () => reject(tooLarge));
        if (field !== "file" || written)
          return reject(noFile(written ? "The form has two files." : `The file is in the field "${field}".`));
        written = pipeline(content, output).then(() => ({ file, name: unescapeName(name), mimeType }));
        written.catch(broken);
      });
      form
        .on("error", broken)
        .on("finish", () => (written ? written.then(resolve, broken) : reject(noFile("The form has no file."))));
      if (request.destroyed) broken("the connection closed");
      request.on("error", broken).on("data", collectSpentChunks).pipe(form);
    });
    if (output.bytesWritten === 0) throw noFile("The file is empty.");
    return await use(received);
  } finally {
    request.unpipe(form);
    output.destroy();
    await closed;
    await rm(join(dir, file), { force: true });
  }
}

/** Browsers and curl write these three characters of a name as they would in a URL. */
function unescapeName(name: string): string {
  return name.replace(/%(22|0A|0D)/g, decodeURIComponent);
}

let uncollectedBytes = 0;

/** Chunks lie outside V8's heap, so it lets some 70 MB of them pile up. */
function collectSpentChunks({ length }: Buffer): void {
  uncollectedBytes += length;
  if (uncollectedBytes < COLLECT_EVERY_BYTES) return;
  uncollectedBytes = 0;
  collectGarbage({ type: "minor" });
}
