/** The host's `--base-path`. Every script is served from `assets/` just below it. */
const BASE = new URL(import.meta.url).pathname.replace(/\/assets\/[^/]*$/, "");

/** Paths start from the host's root, here as in the API's answers, until they are handed to the browser. */
export function withBase(path: string): string {
  return BASE + path;
}

/** The host also answers without the prefix, so the browser's path may lack it. */
export function withoutBase(path: string): string {
  return `${path}/`.startsWith(`${BASE}/`) ? path.slice(BASE.length) || "/" : path;
}
