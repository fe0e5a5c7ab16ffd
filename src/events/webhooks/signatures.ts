import { createHmac, hash, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { PiWebError } from "../../protocol/errors.ts";

const MAX_AGE_MS = 5 * 60_000;
const MAX_AHEAD_MS = 30_000;

export interface Proof {
  scheme: "github" | "standard" | "plain";
  /** What the sender repeats when it sends the same call again. */
  id?: string;
}

/** Checks a call's signature, in whichever of the three schemes its headers use. */
export function verify(headers: IncomingHttpHeaders, body: Buffer, secret: string): Proof {
  const header = (name: string) => String(headers[name] ?? "").trim();
  const hex = (prefix = "") => sign(secret, prefix, body).toString("hex");

  if (header("x-hub-signature-256")) {
    expectOneOf([header("x-hub-signature-256").toLowerCase()], [`sha256=${hex()}`]);
    return { scheme: "github", id: header("x-github-delivery") || undefined };
  }
  if (header("webhook-signature")) {
    const [id, time] = [header("webhook-id"), header("webhook-timestamp")];
    const expected = keysOf(secret).map((key) => `v1,${sign(key, `${id}.${time}.`, body).toString("base64")}`);
    expectOneOf(id ? header("webhook-signature").split(" ").slice(0, 10) : [], expected);
    expectRecent(Number(time) * 1000, MAX_AGE_MS);
    return { scheme: "standard", id };
  }
  if (!header("x-webhook-signature"))
    throw refusal("The call is not signed. Send X-Webhook-Signature, X-Hub-Signature-256 or webhook-signature.");
  const [time, nonce] = [header("x-webhook-timestamp"), header("x-webhook-nonce")];
  expectOneOf([header("x-webhook-signature").toLowerCase()], [hex(time && nonce ? `${time}.${nonce}.` : "")]);
  if (!time || !nonce) return { scheme: "plain" };
  expectRecent(Date.parse(time), MAX_AHEAD_MS);
  return { scheme: "plain", id: nonce };
}

/** Signs an outgoing call as Standard Webhooks has it. */
export function signedHeaders(secret: string, id: string, body: string): Record<string, string> {
  const time = String(Math.floor(Date.now() / 1000));
  const signature = sign(keysOf(secret)[0] ?? secret, `${id}.${time}.`, body).toString("base64");
  return { "webhook-id": id, "webhook-timestamp": time, "webhook-signature": `v1,${signature}` };
}

/** The standard's secrets are base64, but some senders use the text as it is. */
function keysOf(secret: string): (Buffer | string)[] {
  const encoded = secret.replace(/^whsec_/, "");
  const key = Buffer.from(encoded, "base64");
  return key.length > 0 && key.toString("base64") === encoded ? [key, secret] : [secret];
}

function sign(key: Buffer | string, prefix: string, body: Buffer | string): Buffer {
  return createHmac("sha256", key).update(prefix).update(body).digest();
}

function expectOneOf(sent: readonly string[], expected: readonly string[]): void {
  const digest = (text: string) => hash("sha256", text, "buffer");
  if (!sent.some((one) => expected.some((other) => timingSafeEqual(digest(one), digest(other)))))
    throw refusal("The signature does not match. Check the secret, and sign the body exactly as it is sent.");
}

function expectRecent(time: number, aheadMs: number): void {
  const age = Date.now() - time;
  if (!(age <= MAX_AGE_MS && -age <= aheadMs))
    throw refusal("The timestamp is over 5 minutes old, in the future, or not a time.");
}

function refusal(message: string): PiWebError {
  return new PiWebError("INVALID_SIGNATURE", message);
}
