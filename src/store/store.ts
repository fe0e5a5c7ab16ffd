import { type Dialect, Kysely } from "kysely";
import { AgentStateStore } from "./agent-state.ts";
import { AttachmentStore } from "./attachments.ts";
import { DeliveryStore } from "./deliveries.ts";
import { EventRouteStore } from "./event-routes.ts";
import { EventStore } from "./events.ts";
import { InboxStore } from "./inbox.ts";
import { MetaStore } from "./meta.ts";
import { migrate } from "./migrations.ts";
import { OwnerStore } from "./owners.ts";
import { SessionStore } from "./sessions.ts";
import { StateStore } from "./state.ts";
import type { Tables } from "./tables.ts";
import { TokenStore } from "./tokens.ts";
import { TranscriptStore } from "./transcripts.ts";
import { WebhookStore } from "./webhooks.ts";

export type Store = Awaited<ReturnType<typeof openStore>>;

export async function openStore(dialect: Dialect, { isMigrated = false } = {}) {
  const db = new Kysely<Tables>({ dialect });
  if (!isMigrated) await migrate(db);
  return {
    db,
    owners: new OwnerStore(db),
    sessions: new SessionStore(db),
    transcripts: new TranscriptStore(db),
    inbox: new InboxStore(db),
    state: new StateStore(db),
    agentState: new AgentStateStore(db),
    attachments: new AttachmentStore(db),
    events: new EventStore(db),
    deliveries: new DeliveryStore(db),
    eventRoutes: new EventRouteStore(db),
    webhooks: new WebhookStore(db),
    tokens: new TokenStore(db),
    meta: new MetaStore(db),
    close: () => db.destroy(),
  };
}
