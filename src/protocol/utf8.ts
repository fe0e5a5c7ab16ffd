import { isUtf8 } from "node:buffer";
import { PiWebError } from "./errors.ts";

/** The text of a user's file, without its byte order mark. UTF-16 with no mark passes for UTF-8 but for its zeros. */
export function decodeFile(bytes: Uint8Array, file: string): string {
  if (isUtf8(bytes) && !bytes.includes(0)) return new TextDecoder().decode(bytes);
  throw new PiWebError("AGENT_LOAD_FAILED", `The text cannot be read: save ${file} as UTF-8.`, { file });
}
