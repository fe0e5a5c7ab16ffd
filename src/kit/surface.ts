import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { SURFACE_KEY_PREFIX } from "../protocol/constants.ts";
import { messageOf } from "../protocol/errors.ts";
import type { SurfaceResult } from "../protocol/surfaces.ts";
import { type AttachmentToolContext, getAttachmentToolContext } from "./attachments.ts";
import { createLogger } from "./logger.ts";
import { seamOf } from "./seams.ts";
import { getSessionState } from "./session-state.ts";
import { SURFACE_ORDER_SEAM_KEY, SurfaceCommandError, type SurfaceOrder, surfaceEntries } from "./surface-registry.ts";
import { toSurfaceResult } from "./surface-result.ts";

export type { SurfaceResult };

export interface SurfaceContext<S> {
  /** A copy of the state. */
  get(): S;
  setState(reducer: (state: S) => S): void;
  attachments: AttachmentToolContext;
}

export interface SurfaceConfig<S> {
  domain: string;
  /** The state until there is a stored one. It must be JSON. */
  initialState: S;
  /** By action. A command's arguments come from a client, so check them. */
  // biome-ignore lint/suspicious/noExplicitAny: each command declares the arguments that it expects
  commands: Record<string, (args: any, context: SurfaceContext<S>) => unknown>;
  /** Supplies the state at each start, in place of the stored one. Commands wait for it. */
  hydrate?(context: SurfaceContext<S>): S | Promise<S>;
}

export interface Surface<S> {
  domain: string;
  get(): S;
  update(reducer: (state: S) => S): void;
  dispatch(action: string, args?: unknown): Promise<SurfaceResult>;
  /** Publishes the state again, unchanged. */
  replay(): void;
}

const unordered: SurfaceOrder = { opened: Promise.resolve(), run: (_domain, work) => work() };

/**
 * State that only the agent writes, and that clients change by sending commands. Call it in an extension factory.
 *
 * @example
 * createSurface(pi, { domain: "tally", initialState: 0, commands: { add: (n, { setState }) => setState((s) => s + n) } });
 */
export function createSurface<S>(pi: ExtensionAPI, config: SurfaceConfig<S>): Surface<S> {
  const { domain, commands, hydrate } = config;
  if (typeof domain !== "string" || !/^[^\s/]+$/.test(domain)) {
    throw new TypeError(`A surface's domain must be a name without spaces or slashes, not ${JSON.stringify(domain)}.`);
  }
  const key = SURFACE_KEY_PREFIX + domain;
  const shared = getSessionState();
  const order = seamOf<SurfaceOrder>(globalThis, SURFACE_ORDER_SEAM_KEY) ?? unordered;
  let unshared = config.initialState;

  // Always read from shared state: a copy taken while loading would miss what the runner being replaced writes later.
  const get = (): S => {
    const stored = shared.get<S>(key);
    return stored === undefined ? structuredClone(unshared) : stored;
  };
  const update = (reducer: (state: S) => S) => {
    const next = reducer(get());
    if (shared.available) shared.set(key, next);
    else unshared = next;
  };
  const context: SurfaceContext<S> = { get, setState: update, attachments: getAttachmentToolContext() };
  const replay = () => update((state) => state);

  const run = (action: string, args: unknown) => {
    if (Object.hasOwn(commands, action)) return commands[action]?.(args, context);
    throw new SurfaceCommandError(
      "unknown_action",
      `${domain} has no action "${action}". It has: ${Object.keys(commands).join(", ")}.`,
    );
  };
  const dispatch = (action: string, args?: unknown) =>
    order.run(domain, () => toSurfaceResult(domain, action, () => run(action, args)));

  const start = async () => {
    try {
      if (!hydrate) return;
      const hydrated = await hydrate(context);
      update(() => hydrated);
    } finally {
      if (shared.get(key) === undefined) replay();
    }
  };
  order.opened
    .then(() => order.run(domain, start))
    .catch((error) => createLogger({ namespace: key }).error(`Could not start: ${messageOf(error)}`));

  const entry = { actions: Object.keys(commands), dispatch };
  surfaceEntries().set(domain, entry);
  pi.registerCommand(key, { description: `The ${domain} surface is available`, async handler() {} });
  pi.on?.("session_shutdown", () => {
    if (surfaceEntries().get(domain) === entry) surfaceEntries().delete(domain);
  });
  return { domain, get, update, dispatch, replay };
}
