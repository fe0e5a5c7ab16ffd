import type { SurfaceResult } from "../protocol/surfaces.ts";
import { seamOf } from "./seams.ts";

export const SURFACE_REGISTRY_SEAM_KEY = "__piWebSurfaces__";
export const SURFACE_ORDER_SEAM_KEY = "__piWebSurfaceOrder__";

export interface SurfaceEntry {
  actions?: readonly string[];
  dispatch(action: string, args?: unknown): Promise<SurfaceResult>;
}

/** How the runner orders a domain's work. */
export interface SurfaceOrder {
  /** Settles once the session is this runner's, and not still that of the runner it replaces. */
  opened: Promise<void>;
  run<T>(domain: string, work: () => Promise<T>): Promise<T>;
}

export interface SurfaceRegistry {
  register(domain: string, entry: SurfaceEntry): void;
  get(domain: string): SurfaceEntry | undefined;
}

export function getSurfaceRegistry(scope: object = globalThis): SurfaceRegistry {
  return {
    register: (domain, entry) => void surfaceEntries(scope).set(domain, entry),
    get: (domain) => surfaceEntries(scope).get(domain),
  };
}

/** Whoever comes first makes the registry, which may be an agent that writes to the seam itself. */
export function surfaceEntries(scope: object = globalThis): Map<string, SurfaceEntry> {
  const found = seamOf<{ entries: Map<string, SurfaceEntry> }>(scope, SURFACE_REGISTRY_SEAM_KEY);
  const registry = found ?? { __piWebSurfaceRegistry: true, entries: new Map() };
  Object.assign(scope, { [SURFACE_REGISTRY_SEAM_KEY]: registry });
  return registry.entries;
}

/** Thrown by a command to fail with a code of its own. */
export class SurfaceCommandError extends Error {
  override name = "SurfaceCommandError";

  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}
