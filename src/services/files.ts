import { realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type * as z from "zod";
import { isInside } from "../host/source/paths.ts";
import { readTextFile } from "../host/source/text-file.ts";
import { messageOf, PiWebError } from "../protocol/errors.ts";
import { formatBytes } from "../protocol/limits.ts";
import { validate } from "../protocol/validate.ts";

const MAX_BYTES = 2 * 1024 * 1024;

/** Runs `read`, and names `file` in whatever it throws. */
export function inFile<T>(file: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof PiWebError && error.details.file) throw error;
    throw new PiWebError("AGENT_LOAD_FAILED", `${messageOf(error)} (${file})`, { file });
  }
}

export function readSmallFile(file: string): string {
  return inFile(file, () => {
    if (statSync(file).size > MAX_BYTES) throw new Error(`It is larger than ${formatBytes(MAX_BYTES)}`);
    return readTextFile(file) ?? "";
  });
}

export function readJsonFile<S extends z.ZodType>(file: string, schema: S): z.output<S> {
  return inFile(file, () => validate(schema, JSON.parse(readSmallFile(file).trim() || "{}")));
}

/** A path that a package names, which must exist inside it, links followed. */
export function pathInside(root: string, path: string): string {
  const whole = resolve(root, path);
  if (!statSync(whole, { throwIfNoEntry: false })) throw new Error(`${path} does not exist`);
  if (!isInside(realpathSync(whole), realpathSync(root))) throw new Error(`${path} lies outside the package`);
  return realpathSync(whole);
}
