import { flushCompileCache } from "node:module";
import { join } from "node:path";
import { keepNextTickFast } from "../protocol/next-tick.ts";
import { Assignment } from "./assignment.ts";
import { commandsFromArgs } from "./by-hand.ts";
import { Channel } from "./channel.ts";
import { type CommandHandlers, serveCommands } from "./commands.ts";
import { captureLogs } from "./logging.ts";
import { listPackages } from "./packages.ts";
import { pi, preloadApi } from "./pi.ts";
import { RpcMode } from "./rpc-mode.ts";
import { readSettings } from "./settings.ts";
import { Transpiler } from "./transpiler.ts";
import { warmUp } from "./warm-up.ts";

const SHRINK_AFTER_MS = 10_000;
/** Long enough for whatever a new session was started for to be answered first. */
const PRELOAD_AFTER_MS = 200;

/** Runs as a spare that waits for the host's `load` (`--spare`), or for the agent named on the command line. */
export async function main({ cacheDir }: { cacheDir: string }): Promise<void> {
  keepNextTickFast();
  const args = process.argv.slice(2);
  const byHand = args.includes("--spare") ? undefined : commandsFromArgs(args);
  const transpiler = new Transpiler(join(cacheDir, "transpiled"));
  const shrink = setTimeout(() => {
    if (assignment) transpiler.shrink(); // A spare is kept for its speed.
  }, SHRINK_AFTER_MS).unref();
  const channel = new Channel(args.includes("--moved-pipes"), () => shrink.refresh());
  const rpc = new RpcMode(channel);
  let assignment: Assignment | undefined;
  /** One that was taken as soon as it started is likely to be one of many, and leaves the processor to the others. */
  let hadTime = false;

  const handlers: CommandHandlers = {
    list_packages({ agentDir = pi.getAgentDir(), cwd }) {
      const settingsManager = readSettings(cwd, agentDir, false);
      return listPackages(new pi.DefaultPackageManager({ cwd, agentDir, settingsManager }));
    },
    shut_down: () => shutDown(),
    reply: (reply) => assignment?.host.answer(reply),
    async warm_up({ compiler }) {
      hadTime = true;
      const isSpare = () => !assignment;
      await warmUp(cacheDir, isSpare);
      if (compiler) await transpiler.warmUp(isSpare);
      if (isSpare()) flushCompileCache();
    },
    async load(request) {
      const current = new Assignment(request, channel, rpc, transpiler);
      assignment = current;
      Object.assign(handlers, ...current.bridges.map((bridge) => bridge.commands));
      handlers.abort = () => current.abort();
      handlers.open = async (open) => {
        const info = await current.open(open).catch((error) => current.fail(error));
        if (hadTime) setTimeout(() => preloadApi(current.session.model?.api), PRELOAD_AFTER_MS).unref();
        return info;
      };
      await current.load().catch((error) => current.fail(error));
    },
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
  serveCommands(channel, handlers, { forward: (frame) => rpc.forward(frame), onEnd: shutDown });
}
