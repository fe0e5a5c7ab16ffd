import type { Session } from "../session.ts";
import { AgentStateBridge } from "./agent-state.ts";
import { AttachmentsBridge } from "./attachments.ts";
import { CatalogBridge } from "./catalog.ts";
import { DialogsBridge } from "./dialogs.ts";
import { DisplayBridge } from "./display.ts";
import { InboxBridge } from "./inbox.ts";
import { LogBridge } from "./log.ts";
import { ProvidersBridge } from "./providers.ts";
import { RoutesBridge } from "./routes.ts";
import { StateBridge } from "./state.ts";
import { ToolsBridge } from "./tools.ts";
import { TranscriptBridge } from "./transcript.ts";
import { TurnBridge } from "./turn.ts";

export type Bridges = ReturnType<typeof createBridges>;

/** Hooks run in this order: the transcript catches up before the inbox and the turn are judged by it. */
export function createBridges(session: Session) {
  return {
    log: new LogBridge(session),
    transcript: new TranscriptBridge(session),
    inbox: new InboxBridge(session),
    state: new StateBridge(session),
    agentState: new AgentStateBridge(session),
    attachments: new AttachmentsBridge(session),
    catalog: new CatalogBridge(session),
    dialogs: new DialogsBridge(session),
    display: new DisplayBridge(session),
    turn: new TurnBridge(session),
    providers: new ProvidersBridge(session),
    routes: new RoutesBridge(session),
    tools: new ToolsBridge(session),
  };
}
