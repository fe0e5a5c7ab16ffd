import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { PiWebError } from "../../protocol/errors.ts";

export const BUILTIN_SOURCE = "builtin:default-agent";

export interface LocalSource {
  type: "local";
  /** What users see, and what a session records. */
  name: string;
  /** A folder, or an entry file. */
  path: string;
}

export interface GitSource {
  type: "git";
  /** The URL without its credentials, then `@ref` if there is one. */
  name: string;
  url: URL;
  ref: string;
}

export type Source = LocalSource | GitSource;

const FORMS = "a path starting with /, ./ or ../, git:host/org/repo[@ref], or an https:// or ssh:// URL";

/** Reads a source string. A relative path is taken from `baseDir`, and must exist. */
export function parseSource(text: string, baseDir: string): Source {
  if (text === BUILTIN_SOURCE) return { type: "local", name: text, path: existingPath(baseDir, "folder") };
  if (/^(git:|(https?|ssh):\/\/)/.test(text)) return parseGitSource(text);
  if (text !== "" && !isAbsolute(text) && !/^(\.\.?|~)([\\/]|$)/.test(text)) {
    throw new PiWebError("INVALID_SOURCE", `"${text}" is not a source. Use ${FORMS}.`);
  }
  const path = existingPath(text.startsWith("~") ? join(homedir(), text.slice(1)) : resolve(baseDir, text), "source");
  return { type: "local", name: path, path };
}

/** The path with its links followed, so that one folder has one name. */
export function existingPath(path: string, role: string): string {
  try {
    return realpathSync(path);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new PiWebError(
      "SOURCE_NOT_FOUND",
      `The ${role} ${path} ${code === "ENOENT" ? "does not exist" : `cannot be opened (${code})`}.`,
    );
  }
}

function parseGitSource(text: string): GitSource {
  const url = URL.parse(text.replace(/^git:(?!\/\/)(?!(https?|ssh):\/\/)/, "https://").replace(/^git:(?!\/\/)/, ""));
  const [, path, ref = "HEAD"] = /^(\/[^@]*[^@/])\/*(?:@(\w[\w./+-]*))?$/.exec(url?.pathname ?? "") ?? [];
  if (!url || !path || url.search || url.hash || !/^[\w[]/.test(url.host) || ref.includes("..")) {
    throw new PiWebError("INVALID_SOURCE", "That is not a git source. Use git:host/org/repo[@ref], or a URL[@ref].");
  }
  url.pathname = path;
  const user = url.protocol === "ssh:" && url.username ? `${url.username}@` : "";
  return {
    type: "git",
    name: `${url.protocol}//${user}${url.host}${path}${ref === "HEAD" ? "" : `@${ref}`}`,
    url,
    ref,
  };
}
