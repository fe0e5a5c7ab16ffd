import { statSync } from "node:fs";
import { dirname, isAbsolute, relative, sep } from "node:path";

/** Whether `path` is `dir` or lies under it. */
export function isInside(path: string, dir: string): boolean {
  const route = relative(dir, path);
  return route !== ".." && !route.startsWith(`..${sep}`) && !isAbsolute(route);
}

export function agentDirOf(path: string): string {
  return isFile(path) ? dirname(path) : path;
}

export function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
}
