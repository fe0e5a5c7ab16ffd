import type { IncomingMessage } from "node:http";
import { Readable } from "node:stream";
import { type ErrorCode, messageOf, PiWebError } from "../protocol/errors.ts";
import { isTooDeep } from "../protocol/json.ts";
import { formatBytes, LIMITS } from "../protocol/limits.ts";
import type { Context } from "./endpoint.ts";

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** A repeated key keeps its last value. */
export function queryOf(c: Context): Record<string, string> {
  const { url = "" } = c.env.incoming;
  const at = url.indexOf("?");
  return at < 0 ? {} : Object.fromEntries(new URLSearchParams(url.slice(at)));
}

/** The body as text, or nothing if it is blank. */
export async function readText(c: Context, limit: number, code: ErrorCode): Promise<string | undefined> {
  return decodeText(await readBytes(c, limit, code), code);
}

/** A body over `limit` is refused without being read to its end. */
export async function readBytes(c: Context, limit: number, code: ErrorCode): Promise<Buffer> {
  const { incoming } = c.env;
  const tooLarge = () => new PiWebError("PAYLOAD_TOO_LARGE", `The body is larger than ${formatBytes(limit)}.`);
  if (Number(incoming.headers["content-length"]) > limit) throw tooLarge();
  if (c.env.body && c.env.body.length > limit) throw tooLarge();
  if (c.env.body) return c.env.body;
  if (c.env.bodyError) throw c.env.bodyError;
  const parts: Buffer[] = [];
  await new Promise((resolve, reject) => {
    let bytes = 0;
    const cutOff = () => reject(new PiWebError(code, "The connection closed before the body ended."));
    if (incoming.destroyed) cutOff();
    incoming.on("end", resolve).on("error", cutOff);
    incoming.on("data", (part: Buffer) => {
      bytes += part.length;
      if (bytes <= limit) parts.push(part);
      else reject(tooLarge());
    });
  }).catch((error) => {
    c.env.bodyError = error;
    throw error;
  });
  // Kept, as the request may yet go to another host.
  c.env.body = Buffer.concat(parts);
  return c.env.body;
}

export function bodyStream({ env: { incoming, body } }: Context): Readable & Pick<IncomingMessage, "headers"> {
  return body ? Object.assign(Readable.from([body]), { headers: incoming.headers }) : incoming;
}

export function decodeText(bytes: Buffer, code: ErrorCode): string | undefined {
  try {
    return utf8.decode(bytes).trim() || undefined;
  } catch {
    throw new PiWebError(code, "The body is not UTF-8 text.");
  }
}

export function parseJson(text: string, code: ErrorCode): unknown {
  if (isTooDeep(text)) throw new PiWebError(code, `The body nests more than ${LIMITS.jsonDepth} levels deep.`);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new PiWebError(code, `The body is not JSON: ${messageOf(error)}`);
  }
}
