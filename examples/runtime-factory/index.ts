import {
  createAgentSessionFromServices,
  createAgentSessionServices,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { markRuntimeFactory } from "pi-web-runner/kit";

// For what a definition cannot say: build pi's session yourself. Here, settings that ignore the user's own.
export default markRuntimeFactory(
  async ({ cwd, agentDir, sessionManager, sessionStartEvent, projectTrusted }) => {
    const services = await createAgentSessionServices({
      cwd,
      agentDir,
      settingsManager: SettingsManager.inMemory({ compaction: { enabled: false } }, { projectTrusted }),
      resourceLoaderOptions: { systemPromptOverride: () => "You never forget: your history is never compacted." },
    });
    const created = await createAgentSessionFromServices({
      services,
      sessionManager,
      sessionStartEvent,
      noTools: "all",
    });
    return { ...created, services, diagnostics: services.diagnostics };
  },
  { routes: [{ name: "shape", handler: () => ({ shape: "runtime factory" }) }] },
);
