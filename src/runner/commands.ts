import { toPiWebError } from "../protocol/errors.ts";
import type { CommandType, Params, Result } from "../protocol/frames.ts";
import { type Frame, readFrames } from "../protocol/jsonl.ts";
import type { Channel } from "./channel.ts";

export type CommandHandlers = { [T in CommandType]?: (params: Params<T>) => Result<T> | Promise<Result<T>> };

/** Answers the host's commands until its input ends. Those with no handler go to `forward`, which answers them. */
export function serveCommands(
  channel: Channel,
  handlers: CommandHandlers,
  { forward, onEnd }: { forward(frame: Frame): void; onEnd(): void },
): void {
  const respond = ({ id, type }: Frame, outcome: object) =>
    channel.send({ type: "response", id, command: type, ...outcome });
  const onFrame = async (frame: Frame) => {
    try {
      // A ping is answered before the next frame is looked at: the host takes it as a receipt.
      if (frame.type === "ping") {
        respond(frame, { success: true });
        channel.flush();
      } else if (Object.hasOwn(handlers, frame.type)) {
        respond(frame, {
          success: true,
          data: await (handlers[frame.type as "route"] as (params: unknown) => unknown)(frame),
        });
      } else forward(frame);
    } catch (thrown) {
      const error = toPiWebError(thrown, "UPSTREAM_ERROR");
      respond(frame, { success: false, error: error.message, problem: error.toJSON() });
    }
  };
  const onStray = (text: string) =>
    respond({ type: "parse" }, { success: false, error: `Not a frame: ${text.slice(0, 100)}` });
  readFrames(channel.input.on("error", onEnd), { onFrame, onStray, onOverflow: onEnd }).on("end", () =>
    setImmediate(onEnd),
  );
}
