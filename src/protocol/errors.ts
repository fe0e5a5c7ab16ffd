import type { ErrorBody, LoadProblem } from "./agent.ts";

/** Every error code, with the HTTP status that it answers with. */
export const ERROR_STATUS = {
  INVALID_JSON: 400,
  INVALID_BODY: 400,
  INVALID_PARAM: 400,
  INVALID_REQUEST: 400,
  INVALID_SOURCE: 400,
  NO_FILE: 400,
  VALIDATION_FAILED: 400,
  INVALID_SIGNATURE: 401,
  UNAUTHORIZED: 401,
  FORBIDDEN: 403,
  ATTACHMENT_NOT_FOUND: 404,
  ENTRY_NOT_FOUND: 404,
  NOT_FOUND: 404,
  ROUTE_NOT_FOUND: 404,
  SESSION_NOT_FOUND: 404,
  SESSION_OFFLINE: 404,
  METHOD_NOT_ALLOWED: 405,
  ALREADY_ANSWERED: 409,
  CONFLICT: 409,
  DIALOG_OPEN: 409,
  NOT_FAILED: 409,
  NONCE_REUSED: 409,
  MESSAGE_CLEARED: 409,
  NO_MODEL: 409,
  SESSION_ENDED: 409,
  SESSION_STOPPED: 409,
  STALE_REV: 409,
  UNKNOWN_EXTENSION_UI: 409,
  ENDPOINT_MOVED: 410,
  PAYLOAD_TOO_LARGE: 413,
  NOT_HERE: 421,
  AGENT_LOAD_FAILED: 422,
  CHAIN_TOO_DEEP: 422,
  MODEL_NOT_FOUND: 422,
  SOURCE_NOT_FOUND: 422,
  PROTOCOL_VERSION_MISMATCH: 426,
  TOO_MANY_REQUESTS: 429,
  INTERNAL: 500,
  CATALOG_ERROR: 502,
  ROUTE_HANDLER_ERROR: 502,
  RUNNER_CRASHED: 502,
  TURN_FAILED: 502,
  UPSTREAM_ERROR: 502,
  AT_CAPACITY: 503,
  NO_ROUTE: 503,
  SHUTTING_DOWN: 503,
  STORE_UNAVAILABLE: 503,
  CATALOG_TIMEOUT: 504,
  ROUTE_TIMEOUT: 504,
  UPSTREAM_TIMEOUT: 504,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;

export interface ErrorDetails extends Partial<LoadProblem> {
  /** Dotted paths of the input that was refused. */
  fields?: string[];
  /** The methods that would have been taken. */
  allow?: string[];
  /** The revision that a key has now. */
  rev?: number;
}

export class PiWebError extends Error {
  override name = "PiWebError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly details: ErrorDetails = {},
  ) {
    super(message);
  }

  /** The error that `toJSON` described. */
  static from({ code, message, ...details }: ErrorBody): PiWebError {
    return new PiWebError(code as ErrorCode, message, details);
  }

  toJSON() {
    return { code: this.code, message: this.message, ...this.details };
  }
}

/** Keeps a coded error as it is, and gives anything else that was thrown the code `otherwise`. */
export function toPiWebError(error: unknown, otherwise: ErrorCode = "INTERNAL"): PiWebError {
  if (error instanceof PiWebError) return error;
  if (isDiskFault(error))
    return new PiWebError("STORE_UNAVAILABLE", `The disk is full or failing: ${messageOf(error)}`);
  return new PiWebError(otherwise, messageOf(error));
}

/** SQLite's codes are those for a failed write, and for no room. */
export function isDiskFault(error: unknown): boolean {
  const { code, errcode } = Object(error);
  return (
    ["ENOSPC", "EDQUOT", "EFBIG", "EIO"].includes(code) ||
    (code === "ERR_SQLITE_ERROR" && [10, 13].includes(errcode & 0xff))
  );
}

/** Agents throw strings and plain objects too. */
export function messageOf(error: unknown): string {
  const message = (error as { message?: unknown } | null | undefined)?.message;
  if (typeof message === "string") return message;
  try {
    return typeof error === "object" ? JSON.stringify(error) : String(error);
  } catch {
    return "an object that is not an Error was thrown";
  }
}

/** Writes a schema issue's path as it would be typed: `routes[1].name`. */
export function formatPath(path: readonly PropertyKey[]): string {
  return path.map((key, at) => (typeof key === "number" ? `[${key}]` : `${at ? "." : ""}${String(key)}`)).join("");
}

/** One error for a schema's issues, which names each field at fault. */
export function refusalOf(
  issues: readonly { path: readonly PropertyKey[]; message: string }[],
  code: ErrorCode = "VALIDATION_FAILED",
): PiWebError {
  const named = issues.slice(0, 10).map(({ path, message }) => ({ field: path.join(".") || "(root)", message }));
  const message = named.map((issue) => `${issue.field}: ${issue.message}`).join("; ");
  return new PiWebError(code, message, { fields: [...new Set(named.map(({ field }) => field))] });
}
