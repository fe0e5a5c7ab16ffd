import type { ErrorBody, LogEntry } from "../protocol/agent.ts";
import type { ReloadStatus } from "../protocol/stream.ts";
import type { DataDir } from "../store/data-dir.ts";
import type { Store } from "../store/store.ts";
import type { AddOn } from "./add-on.ts";
import type { Links } from "./attachments/links.ts";
import type { Metrics } from "./metrics.ts";
import type { Peers } from "./peers.ts";
import type { Spares } from "./process/spares.ts";
import type { Residents } from "./residents.ts";
import type { HostSettings } from "./settings.ts";
import type { Watchers } from "./watchers.ts";

/** What the host tells the person who started it. */
export type HostEvent =
  | ({ type: "log" } & ({ sessionId: string } | { serviceId: string }) & LogEntry)
  | ({ type: "reload"; sessionId: string } & ReloadStatus)
  | { type: "started"; sessionId: string }
  | { type: "failed"; sessionId: string; error: ErrorBody }
  | {
      type: "subscriptions";
      webhooks: { name: string; url: string; secretEnv?: string }[];
      schedules: { name: string; nextRunAt: string }[];
    }
  | { type: "warning"; message: string };

/** What all sessions of a host share. */
export interface HostContext {
  settings: HostSettings;
  store: Store;
  dataDir: DataDir;
  links: Links;
  spares: Spares;
  residents: Residents;
  watchers: Watchers;
  addOns: AddOn[];
  peers: Peers;
  metrics: Metrics;
  /** Running turns may finish, but no new one starts. */
  isDraining: boolean;
  report(event: HostEvent): void;
}
