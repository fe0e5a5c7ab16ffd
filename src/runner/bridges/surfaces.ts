import { AsyncLocalStorage } from "node:async_hooks";
import PQueue from "p-queue";
import {
  SURFACE_ORDER_SEAM_KEY,
  SurfaceCommandError,
  type SurfaceOrder,
  surfaceEntries,
} from "../../kit/surface-registry.ts";
import { toSurfaceResult } from "../../kit/surface-result.ts";
import { SURFACE_TIMEOUT_MS } from "../../protocol/constants.ts";
import type { SurfaceCall } from "../../protocol/surfaces.ts";
import type { Bridge } from "./bridge.ts";

/** Runs surface commands one at a time in each domain, whether a client or the agent itself sent them. */
export function surfacesBridge(): Bridge {
  const queues = new Map<string, PQueue>();
  const opened = Promise.withResolvers<void>();
  /** The domains whose turn the running code holds. A command that dispatches another must not wait for itself. */
  const held = new AsyncLocalStorage<{ domain: string; isRunning: boolean }[]>();

  const order: SurfaceOrder = {
    opened: opened.promise,
    run(domain, work) {
      const outer = held.getStore()?.filter(({ isRunning }) => isRunning) ?? [];
      if (outer.some((turn) => turn.domain === domain)) return work();
      const queue = queues.get(domain) ?? new PQueue({ concurrency: 1, timeout: SURFACE_TIMEOUT_MS });
      queues.set(domain, queue);
      const turn = { domain, isRunning: true };
      return queue.add(() =>
        held.run([...outer, turn], work).finally(() => {
          turn.isRunning = false;
        }),
      );
    },
  };
  Object.assign(globalThis, { [SURFACE_ORDER_SEAM_KEY]: order });

  /** An entry that an agent registered by hand may answer with a whole result or with just its data. */
  async function dispatch({ domain, action, args }: SurfaceCall): Promise<unknown> {
    const entry = surfaceEntries().get(domain);
    if (!entry) throw new SurfaceCommandError("surface_not_registered", `The agent has no surface "${domain}".`);
    const result = await order.run(domain, async () => entry.dispatch(action, args));
    const data = result?.ok === true && "domain" in result ? result.data : result;
    return JSON.parse(JSON.stringify({ data })).data;
  }

  return {
    // Not sooner: by now state is the session's own, and pi's session is about to start.
    attach: () => opened.resolve(),
    commands: {
      surface: (call) => toSurfaceResult(call.domain, call.action, () => dispatch(call)),
      list_surfaces: () =>
        [...surfaceEntries()].map(([domain, { actions = [] }]) => ({ domain, actions: [...actions] })),
    },
  };
}
