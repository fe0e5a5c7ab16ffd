import { isAbsolute, relative, sep } from "node:path";

/** Whether `path` is `dir` or lies under it. */
export function isInside(path: string, dir: string): boolean {
  const route = relative(dir, path);
  return route !== ".." && !route.startsWith(`..${sep}`) && !isAbsolute(route);
}
