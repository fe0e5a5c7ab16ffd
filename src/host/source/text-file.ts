import { readFileSync } from "node:fs";
import { decodeFile } from "../../protocol/utf8.ts";

/** A file's text without its byte order mark, or nothing if there is no such file. */
export function readTextFile(path: string): string | undefined {
  try {
    return decodeFile(readFileSync(path), path);
  } catch (error) {
    // A `.env` that is a folder is somebody's Python environment.
    if (["ENOENT", "ENOTDIR", "EISDIR"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}
