import { BusyMap } from "../protocol/busy-map.ts";
import { PiWebError } from "../protocol/errors.ts";
import type { Params, RequestParams, RequestResult, RequestType } from "../protocol/frames.ts";
import type { Channel } from "./channel.ts";

/** Asks the host for what only it keeps. */
export class HostLink {
  readonly #waiting = new BusyMap<number, PromiseWithResolvers<unknown>>();
  #lastId = 0;

  constructor(private readonly channel: Channel) {}

  ask<T extends RequestType>(name: T, params: RequestParams<T>): Promise<RequestResult<T>> {
    const requestId = ++this.#lastId;
    const answer = Promise.withResolvers<unknown>();
    this.channel.notify("request", { requestId, name, params });
    this.#waiting.set(requestId, answer);
    return answer.promise as Promise<RequestResult<T>>;
  }

  get isWaiting(): boolean {
    return this.#waiting.size > 0;
  }

  answer({ requestId, data, problem }: Params<"reply">): void {
    const waiting = this.#waiting.take(requestId);
    if (problem) waiting?.reject(PiWebError.from(problem));
    else waiting?.resolve(data);
  }
}
