import { PiWebError } from "./errors.ts";

/** The text of a user's file, without its byte order mark. */
export function decodeFile(bytes: Uint8Array, file: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new PiWebError("AGENT_LOAD_FAILED", `The text cannot be read: save ${file} as UTF-8.`, { file });
  }
}
