import { formatPath, toPiWebError } from "../../protocol/errors.ts";
import { checkNotice, type Notice, type RequestType, requests } from "../../protocol/frames.ts";
import type { Runner, RunnerListener } from "../process/runner.ts";
import type { Bridge } from "./bridge.ts";

type Table = Record<string, ((input: unknown) => Promise<unknown> | undefined) | undefined>;

/** Routes each of a runner's frames and requests to the bridge that declared it. */
export function listenerFor(
  bridges: readonly Bridge[],
  onOutput: (text: string) => void,
): (runner: Runner) => RunnerListener {
  const merge = (part: "frames" | "requests"): Table =>
    Object.assign(Object.create(null), ...bridges.map((bridge) => bridge[part]));
  const frames = merge("frames");
  const handlers = merge("requests");

  async function answer({ name, params }: Notice<"request">) {
    try {
      // The agent's own arguments are in these.
      const { data, error } = requests[name as RequestType].params.safeParse(params);
      if (error) throw new Error(error.issues.map(({ path, message }) => `${formatPath(path)}: ${message}`).join("; "));
      return { data: await handlers[name]?.(data) };
    } catch (error) {
      return { problem: toPiWebError(error).toJSON() };
    }
  }

  return (runner) => ({
    onOutput,
    onFrame(frame) {
      checkNotice(frame);
      if (frame.type !== "request") return frames[frame.type]?.(frame);
      const request = frame as unknown as Notice<"request">;
      return answer(request).then((outcome) =>
        runner.send({ type: "reply", requestId: request.requestId, ...outcome }),
      );
    },
  });
}
