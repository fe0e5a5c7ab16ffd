import type { Bridge, BridgeContext } from "./bridge.ts";

/** Tells the host whether this runner may be put to sleep, and which ports it holds. */
export function residencyBridge(context: BridgeContext): Bridge {
  return {
    commands: {
      resources() {
        const { agent, resources, session, host, bridges } = context;
        return {
          pinned:
            !session.isIdle ||
            host.isWaiting ||
            bridges.some((bridge) => bridge.isPinned?.()) ||
            (agent.definition.keepAlive ?? resources.pinned),
          ports: resources.ports,
        };
      },
    },
  };
}
