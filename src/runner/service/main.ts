import { EventEmitter } from "node:events";
import { join } from "node:path";
import type { PizzaPiSocket, ServiceHandler } from "../../kit/extension-sdk.ts";
import { PiWebError } from "../../protocol/errors.ts";
import { Channel } from "../channel.ts";
import { serveCommands } from "../commands.ts";
import { instantiate } from "../instantiate.ts";
import { toLoadError } from "../load-error.ts";
import { captureLogs } from "../logging.ts";
import { Modules } from "../modules.ts";
import { OWN_MODULES } from "../provided.ts";
import { Resources } from "../resources.ts";
import { Transpiler } from "../transpiler.ts";
import { provideBun } from "./bun.ts";
import { presentCredentials } from "./credentials.ts";

const SHRINK_AFTER_MS = 2000;

/** One service's process. `service_load` imports it, and `service_open` starts it once any predecessor has gone. */
export async function main({ cacheDir }: { cacheDir: string }): Promise<void> {
  const transpiler = new Transpiler(join(cacheDir, "transpiled"));
  const channel = new Channel(process.argv.includes("--moved-pipes"), () => {});
  const listeners = new EventEmitter({ captureRejections: true });
  let modules: Modules | undefined;
  let service: ServiceHandler | undefined;
  let stage: "loading" | "started" | "closing" = "loading";

  const explain = (error: unknown) => toLoadError(error, [...(modules?.files ?? [])]);
  const report = (error: unknown) => console.error(explain(error).message);
  const fail = (error: unknown): never => {
    channel.notify("load_failed", { problem: explain(error).toJSON() });
    process.exit(1);
  };
  /** A hook that throws is reported, and the service goes on. */
  const attempt = async (hook: () => unknown) => {
    try {
      await hook();
    } catch (error) {
      report(error);
    }
  };
  const shutDown = async () => {
    const wasStarted = stage === "started";
    if (stage === "closing") return;
    stage = "closing";
    if (wasStarted) await attempt(() => service?.dispose());
    process.exit(0);
  };

  const socket: PizzaPiSocket = {
    on: (event, listener) => listeners.on(event, listener) && socket,
    off: (event, listener) => listeners.off(event, listener) && socket,
    emit(event, message) {
      if (event === "service_message")
        channel.notify("service_message", { message: { ...message, serviceId: service?.id ?? "" } });
      else console.warn(`socket.emit("${event}") goes nowhere: the host takes only "service_message".`);
    },
  };
  const announce = (port: number) => channel.notify("service_port", { port });
  const resources = new Resources(channel);

  captureLogs(channel);
  listeners.on("error", report);
  process.on("unhandledRejection", report).on("uncaughtException", fail);
  serveCommands(
    channel,
    {
      shut_down: () => void shutDown(),
      resources: () => ({ pinned: true, ports: resources.ports }),
      async service_load({ entry, dir, runnerId, url, key }) {
        try {
          presentCredentials({ runnerId, url, key });
          modules = new Modules(transpiler, { ...OWN_MODULES, bun: await provideBun(dir, report) }, channel);
          service = (await instantiate(await modules.import(entry))) as unknown as ServiceHandler;
          return { id: service.id, reconciles: typeof service.reconcileSubscriptions === "function" };
        } catch (error) {
          return fail(error);
        }
      },
      async service_open() {
        stage = "started";
        const options = {
          isShuttingDown: () => stage === "closing",
          announcePanel: announce,
          announceSigilServer: announce,
        };
        await Promise.resolve()
          .then(() => service?.init(socket, options))
          .catch(fail);
        setTimeout(() => transpiler.shrink(), SHRINK_AFTER_MS).unref();
      },
      service_message({ message }) {
        for (const listener of listeners.rawListeners("service_message")) void attempt(() => listener(message));
      },
      service_session_ended: ({ sessionId }) => void attempt(() => service?.handleSessionEnded?.(sessionId)),
      service_reconcile: ({ subscriptions, options }) =>
        void attempt(async () => {
          const { errors = [] } = Object(await service?.reconcileSubscriptions?.(subscriptions, options));
          for (const error of errors) console.error("A subscription was not applied:", error);
        }),
    },
    {
      forward({ type }) {
        throw new PiWebError("UPSTREAM_ERROR", `A service takes no ${type}.`);
      },
      onEnd: shutDown,
    },
  );
  channel.notify("spare", {});
}
