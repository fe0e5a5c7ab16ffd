import type { HistoryMessage } from "../../protocol/history.ts";
import type { History } from "../../protocol/http.ts";
import { get } from "../api.ts";
import { itemsOfHistory } from "./items.ts";
import type { View } from "./view.ts";

const PAGE = 60;

/** The pages of history that have been read, from the newest back. One request runs at a time. */
export class HistoryPages {
  #messages: HistoryMessage[] = [];
  #before?: string;
  #asOf = 0;
  #earlier = 0;
  #last: Promise<unknown> = Promise.resolve();

  constructor(private readonly path: string) {}

  /** Whether what has been read includes the turn that ended with this event. */
  has(endId: number | undefined): boolean {
    return endId !== undefined && endId <= this.#asOf;
  }

  /** Reads the newest page, and keeps the earlier ones if it joins on to them. */
  readNewest(newRows: number): Promise<Partial<View>> {
    return this.#inOrder(async () => {
      const limit = Math.min(PAGE + 2 * newRows, 10_000);
      const { messages, before, asOf } = await get<History>(`${this.path}/messages`, { limit, settled: "true" });
      const joinsAt = this.#messages.findLastIndex(({ entryId }) => entryId === messages[0]?.entryId);
      // A page may also reach further back than what was read, which would move every row.
      const startsAt = messages.findIndex(({ entryId }) => entryId === this.#messages[0]?.entryId);
      if (joinsAt < 0 && startsAt < 0) [this.#before, this.#earlier] = [before, 0];
      this.#messages = [...this.#messages.slice(0, Math.max(0, joinsAt)), ...messages.slice(Math.max(0, startsAt))];
      this.#asOf = asOf;
    });
  }

  readEarlier(): Promise<Partial<View>> {
    return this.#inOrder(async () => {
      if (!this.#before) return;
      const { messages, before } = await get<History>(`${this.path}/messages`, {
        limit: 2 * PAGE,
        before: this.#before,
      });
      this.#messages = [...messages, ...this.#messages];
      this.#earlier += itemsOfHistory(messages).length;
      this.#before = before;
    });
  }

  #inOrder(read: () => Promise<void>): Promise<Partial<View>> {
    const result = this.#last.then(read).then(() => ({
      history: itemsOfHistory(this.#messages),
      earlier: this.#earlier,
      hasMore: !!this.#before,
      asOf: this.#asOf,
    }));
    this.#last = result.catch(() => {});
    return result;
  }
}
