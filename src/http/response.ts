import { PROTOCOL_VERSION } from "../protocol/constants.ts";
import { ERROR_STATUS, type PiWebError } from "../protocol/errors.ts";

export const COMMON_HEADERS = {
  "X-Pi-Protocol-Version": PROTOCOL_VERSION,
  "X-Content-Type-Options": "nosniff",
  "Cache-Control": "no-store",
};

/** Tells a host that passed a request on that nothing was done with it, so that it may try elsewhere. */
export const REFUSAL_HEADER = "x-pi-web-not-here";

export const STREAM_HEADERS = { ...COMMON_HEADERS, "Content-Type": "text/event-stream", "X-Accel-Buffering": "no" };

const JSON_HEADERS = { "Content-Type": "application/json", ...COMMON_HEADERS };

/** A response whose body is already JSON. */
export function jsonText(text: string, status = 200, headers?: Record<string, string>): Response {
  return new Response(text, { status, headers: headers ? { ...JSON_HEADERS, ...headers } : JSON_HEADERS });
}

export function json(data: object, status = 200, headers?: Record<string, string>): Response {
  return jsonText(JSON.stringify({ ...data, protocolVersion: PROTOCOL_VERSION }), status, headers);
}

export function errorResponse(error: PiWebError): Response {
  const status = ERROR_STATUS[error.code];
  return json({ error }, status, {
    ...(error.details.allow && { Allow: error.details.allow.join(", ") }),
    ...(status === 421 && { [REFUSAL_HEADER]: "1" }),
    ...(status === 401 && { "WWW-Authenticate": "Bearer" }),
    ...((status === 429 || status === 503) && { "Retry-After": "1" }),
  });
}
