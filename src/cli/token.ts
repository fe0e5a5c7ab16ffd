import { randomBytes } from "node:crypto";
import { linkSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { readTextFile } from "../host/source/text-file.ts";

export function homeDir(): string {
  return join(homedir(), ".pi-web");
}

/** `PI_WEB_TOKEN`, or else the one in the user's token file, which is made on first use. */
export function loadToken(env: Record<string, string | undefined>): string {
  const file = join(homeDir(), "token");
  const token = env.PI_WEB_TOKEN?.trim() || (readTextFile(file) ?? createToken(file)).trim();
  if (/^[\x21-\x7e]+$/.test(token)) return token;
  const where = env.PI_WEB_TOKEN?.trim() ? "PI_WEB_TOKEN" : file;
  throw new Error(`${where} must hold one word of printable ASCII. Remove it to have a token made.`);
}

/** Linked into place whole, so that two commands that start together agree on one token. */
function createToken(file: string): string {
  const draft = `${file}.${process.pid}`;
  mkdirSync(homeDir(), { recursive: true, mode: 0o700 });
  writeFileSync(draft, `${randomBytes(32).toString("base64url")}\n`, { mode: 0o600 });
  try {
    linkSync(draft, file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  } finally {
    rmSync(draft);
  }
  return readTextFile(file) ?? "";
}
