import { readFileSync } from "node:fs";
import { sep } from "node:path";
import { pathToFileURL } from "node:url";
import { stripVTControlCharacters } from "node:util";
import { isDiskFault, messageOf, PiWebError, toPiWebError } from "../protocol/errors.ts";

/** A mistake in a definition. `clue` is text likely to be on the line at fault. */
export class DefinitionError extends Error {
  constructor(
    message: string,
    readonly clue?: string,
  ) {
    super(message);
  }
}

interface Place {
  file: string;
  line?: number;
}

/** Turns whatever loading threw into an error that names the cause, and its place among the user's `files`. */
export function toLoadError(error: unknown, files: readonly string[]): PiWebError {
  if (error instanceof PiWebError || isDiskFault(error)) return toPiWebError(error);
  const { code, port, stack = "" } = Object(error) as NodeJS.ErrnoException & { port?: number };
  const text = stripVTControlCharacters(messageOf(error));
  const missing = /^Cannot find (?:module|package) '([^']+)'/.exec(text)?.[1];
  const clue = missing ?? (error instanceof DefinitionError ? error.clue : undefined);
  const own = files.filter((file) => !file.includes("node_modules"));
  const place =
    (clue ? findText(clue, missing ? files.toReversed() : own) : undefined) ??
    findInTrace(`${text}\n${stack}`, own) ??
    files.map((file): Place => ({ file })).find(({ file }) => text.includes(file) || file === files[0]);

  const hint =
    /^bun(:|$)/.test(missing ?? "") || /protocol 'bun:'/.test(text)
      ? ". This runs on Node, where Bun's modules are not available"
      : "";
  const cause = (text.split(/\n(?:Require stack:| \S.*:\d+:\d+$)/)[0] ?? text).trim();
  const where = place ? ` (${place.file}${place.line ? `:${place.line}` : ""})` : "";
  return new PiWebError("AGENT_LOAD_FAILED", `${cause}${hint}${where}`, {
    ...place,
    excerpt: place?.line ? excerpt(place.file, place.line) : undefined,
    busyPort: code === "EADDRINUSE" ? port : undefined,
  });
}

/** The first mention of one of `files` with a line number. jiti keeps lines as they are, but not columns. */
function findInTrace(trace: string, files: readonly string[]): Place | undefined {
  for (const row of trace.split("\n")) {
    for (const file of files) {
      // jiti writes Windows paths with forward slashes.
      const form = [file, file.replaceAll(sep, "/"), pathToFileURL(file).href].find((one) => row.includes(`${one}:`));
      const after = form && row.split(`${form}:`)[1];
      const line = Number.parseInt(after ?? "", 10);
      if (line > 0) return { file, line };
    }
  }
  return undefined;
}

function findText(clue: string, files: readonly string[]): Place | undefined {
  for (const forms of [[`"${clue}"`, `'${clue}'`, `${clue}:`], [clue]]) {
    for (const file of files) {
      const line = readLines(file).findIndex((row) => forms.some((form) => row.includes(form))) + 1;
      if (line > 0) return { file, line };
    }
  }
  return undefined;
}

function excerpt(file: string, line: number): string {
  const first = Math.max(1, line - 2);
  return readLines(file)
    .slice(first - 1, line + 2)
    .map((row, at) => `${first + at === line ? ">" : " "} ${String(first + at).padStart(4)} | ${row.slice(0, 200)}`)
    .join("\n");
}

function readLines(file: string): string[] {
  try {
    return new TextDecoder().decode(readFileSync(file)).split(/\r?\n/);
  } catch {
    return [];
  }
}
