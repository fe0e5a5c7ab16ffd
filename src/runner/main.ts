import { flushCompileCache } from "node:module";
import { join } from "node:path";
import { toPiWebError } from "../protocol/errors.ts";
import { type Frame, readFrames } from "../protocol/jsonl.ts";
import { keepNextTickFast } from "../protocol/next-tick.ts";
import { Assignment } from "./assignment.ts";
import type { CommandHandlers } from "./bridges/bridge.ts";
import { commandsFromArgs } from "./by-hand.ts";
import { Channel } from "./channel.ts";
import { captureLogs } from "./logging.ts";
import { pi } from "./pi.ts";
import { RpcMode } from "./rpc-mode.ts";
import { Transpiler } from "./transpiler.ts";
import { warmUp } from "./warm-up.ts";

const SHRINK_AFTER_MS = 10_000;

/** Runs as a spare that waits for the host's `load` (`--spare`), or for the agent named on the command line. */
export async function main({ cacheDir }: { cacheDir: string }): Promise<void> {
  keepNextTickFast();
  const args = process.argv.slice(2);
  const byHand = args.includes("--spare") ? undefined : commandsFromArgs(args);
  const transpiler = new Transpiler(join(cacheDir, "transpiled"));
  const shrink = setTimeout(() => {
    if (!assignment) return; // A spare is kept for its speed.
    transpiler.release();
    flushCompileCache();
    globalThis.gc?.({ type: "major", execution: "sync", flavor: "last-resort" });
  }, SHRINK_AFTER_MS).unref();
  const channel = new Channel(args.includes("--moved-pipes"), () => shrink.refresh());
  const rpc = new RpcMode(channel);
  let assignment: Assignment | undefined;

  const handlers: CommandHandlers = {
    ping() {},
    shut_down: () => shutDown(),
    reply: (reply) => assignment?.host.answer(reply),
    async warm_up({ compiler }) {
      await warmUp(cacheDir);
      if (compiler && !assignment) transpiler.warmUp();
      if (!assignment) flushCompileCache();
    },
    async load(request) {
      const current = new Assignment(request, channel, rpc, transpiler);
      assignment = current;
      Object.assign(handlers, ...current.bridges.map((bridge) => bridge.commands));
      handlers.abort = () => current.abort();
      handlers.open = (open) => current.open(open).catch((error) => current.fail(error));
      await current.load().catch((error) => current.fail(error));
    },
  };

  const respond = ({ id, type }: Frame, outcome: object) =>
    channel.send({ type: "response", id, command: type, ...outcome });
  const onFrame = async (frame: Frame) => {
    try {
      if (!Object.hasOwn(handlers, frame.type)) return rpc.forward(frame);
      const result = (handlers[frame.type as "route"] as (params: unknown) => unknown)(frame);
      // A ping is answered before the next frame is looked at: the host takes it as a receipt.
      respond(frame, { success: true, data: frame.type === "ping" ? undefined : await result });
      if (frame.type === "ping") channel.flush();
    } catch (thrown) {
      const error = toPiWebError(thrown, "UPSTREAM_ERROR");
      respond(frame, { success: false, error: error.message, problem: error.toJSON() });
    }
  };
  const shutDown = () => {
    assignment?.close();
    rpc.shutDown();
  };

  captureLogs(channel);
  process.on("unhandledRejection", (reason) => console.error("Unhandled rejection:", reason));
  process.on("uncaughtException", (error) => (assignment ? assignment.uncaught(error) : console.error(error)));
  pi.initTheme("dark");

  if (byHand) {
    await handlers.load?.(byHand.load);
    await handlers.open?.(byHand.open);
  } else {
    channel.notify("spare", {});
  }
  const onStray = (text: string) =>
    respond({ type: "parse" }, { success: false, error: `Not a frame: ${text.slice(0, 100)}` });
  readFrames(channel.input.on("error", shutDown), { onFrame, onStray, onOverflow: shutDown }).on("end", () =>
    setImmediate(shutDown),
  );
}
