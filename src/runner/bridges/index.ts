import { addOnsBridge } from "./add-ons.ts";
import { agentStateBridge } from "./agent-state.ts";
import { attachmentsBridge } from "./attachments.ts";
import type { Bridge, BridgeContext } from "./bridge.ts";
import { catalogBridge } from "./catalog.ts";
import { commandsBridge } from "./commands.ts";
import { dialogsBridge } from "./dialogs.ts";
import { displayBridge } from "./display.ts";
import { eventsBridge } from "./events.ts";
import { inboxBridge } from "./inbox.ts";
import { modelsBridge } from "./models.ts";
import { questionsBridge } from "./questions.ts";
import { residencyBridge } from "./residency.ts";
import { routesBridge } from "./routes.ts";
import { sdkBridge } from "./sdk.ts";
import { stateBridge } from "./state.ts";
import { surfacesBridge } from "./surfaces.ts";
import { toolsBridge } from "./tools.ts";
import { transcriptBridge } from "./transcript.ts";
import { workbenchBridge } from "./workbench.ts";

const BRIDGES = [
  stateBridge,
  agentStateBridge,
  surfacesBridge,
  attachmentsBridge,
  catalogBridge,
  transcriptBridge,
  routesBridge,
  inboxBridge,
  eventsBridge,
  questionsBridge,
  modelsBridge,
  sdkBridge,
  addOnsBridge,
  dialogsBridge,
  displayBridge,
  commandsBridge,
  toolsBridge,
  residencyBridge,
  workbenchBridge,
];

export function createBridges(context: BridgeContext): Bridge[] {
  return BRIDGES.map((create) => create(context));
}
