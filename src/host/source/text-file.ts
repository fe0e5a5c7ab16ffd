import { readFileSync } from "node:fs";

/** A file's text without its byte order mark, or nothing if there is no such file. */
export function readTextFile(path: string): string | undefined {
  try {
    return new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    // A `.env` that is a folder is somebody's Python environment.
    if (["ENOENT", "ENOTDIR", "EISDIR"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}
