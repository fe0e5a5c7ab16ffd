import * as sdk from "../kit/extension-sdk.ts";
import * as kit from "../kit/index.ts";

const KIT_NAMES = [
  "pi-web-runner/kit",
  "@blksails/pi-web-agent-kit",
  "@blksails/pi-web-tool-kit",
  "@blksails/pi-web-tool-kit/runtime",
  "@blksails/pi-web-logger",
  "@pizzapi/cli/providers/types",
];

/** What agents, providers and services can import with nothing installed. These win over any copy in their folders. */
export const OWN_MODULES: Record<string, object> = {
  ...Object.fromEntries(KIT_NAMES.map((name) => [name, kit])),
  "pi-web-runner/extension-sdk": sdk,
  "@pizzapi/extension-sdk": sdk,
};
