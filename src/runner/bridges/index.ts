import type { Bridge, BridgeContext } from "./bridge.ts";
import { inboxBridge } from "./inbox.ts";
import { modelsBridge } from "./models.ts";
import { residencyBridge } from "./residency.ts";
import { routesBridge } from "./routes.ts";
import { stateBridge } from "./state.ts";
import { toolsBridge } from "./tools.ts";
import { transcriptBridge } from "./transcript.ts";
import { uiBridge } from "./ui.ts";

const BRIDGES = [
  stateBridge,
  transcriptBridge,
  routesBridge,
  inboxBridge,
  modelsBridge,
  uiBridge,
  toolsBridge,
  residencyBridge,
];

export function createBridges(context: BridgeContext): Bridge[] {
  return BRIDGES.map((create) => create(context));
}
