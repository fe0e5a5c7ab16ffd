import type { Result } from "hono/router";
import { TrieRouter } from "hono/router/trie-router";

const PATHS_KEPT = 2000;
const LONGEST_KEPT = 200;

/** Hono's quicker router cannot take our paths. The same few are asked for over and over, so this one walks each once. */
export class RememberingRouter<T> extends TrieRouter<T> {
  readonly #found = new Map<string, { method: string; result: Result<T> }>();

  override match(method: string, path: string): Result<T> {
    const known = this.#found.get(path);
    if (known?.method === method) return known.result;
    const result = super.match(method, path);
    if (this.#found.size >= PATHS_KEPT) this.#found.clear();
    if (path.length <= LONGEST_KEPT) this.#found.set(path, { method, result });
    return result;
  }
}
