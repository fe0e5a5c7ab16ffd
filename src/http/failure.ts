import { isDiskFault, PiWebError, toPiWebError } from "../protocol/errors.ts";
import { type Context, databaseAway, type Parts, serviceCalling } from "./endpoint.ts";

/** What to tell a caller of an error that its request met. Whoever else should know of it is told here. */
export function failureOf(error: unknown, c: Context, parts: Parts): PiWebError {
  const failure = toPiWebError(error);
  const request = `${c.req.method} ${c.req.path}`;
  serviceCalling(c, parts.services)?.log.host("warn", `${request} was refused: ${failure.message}`);
  if (!(error instanceof PiWebError) && !isDiskFault(error))
    parts.sessions.host.report({ type: "warning", message: `${request} failed: ${Object(error).stack ?? error}` });
  // The parts of a host that has lost its lease shut down, but the host does not.
  return failure.code === "SHUTTING_DOWN" && parts.isAvailable?.() === false ? databaseAway() : failure;
}
