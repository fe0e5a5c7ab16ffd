import type { Bridge, BridgeContext } from "./bridge.ts";

/** Completes the arguments of extension commands. */
export function commandsBridge(context: BridgeContext): Bridge {
  return {
    commands: {
      async complete_arguments({ name, prefix }) {
        const items = await context.session.extensionRunner.getCommand(name)?.getArgumentCompletions?.(prefix);
        // An item with `filterText` expects its host to do the matching, and has no `value` of its own.
        const matches = (item: object) =>
          !("filterText" in item) ||
          [item.filterText, (item as { label?: unknown }).label].some((text) =>
            String(text).toLowerCase().startsWith(prefix.toLowerCase()),
          );
        return (items ?? [])
          .filter(matches)
          .map(({ label, value = label, description }) => ({ value, label: label ?? value, description }));
      },
    },
  };
}
