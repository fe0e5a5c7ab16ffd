import type { Bridge } from "./bridge.ts";

/** Makes a tool result with `error: true` count as a failure, as pi's own `isError: true` does. */
export function toolsBridge(): Bridge {
  return {
    attach({ agent }) {
      const afterToolCall = agent.afterToolCall;
      agent.afterToolCall = async (call, signal) => {
        if ((call.result as { error?: unknown }).error !== true) return afterToolCall?.(call, signal);
        const changes = await afterToolCall?.({ ...call, isError: true }, signal);
        return { ...changes, isError: changes?.isError ?? true };
      };
    },
  };
}
