import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { createJiti } from "jiti";
import { ai, configureHttp, pi } from "./pi.ts";
import { addEchoModel } from "./stub-model.ts";

/**
 * Builds a session out of nothing and drops it, so that the real one runs on code that V8 has already compiled.
 * While the runner `isSpare`, that includes a turn and a `fetch`, neither of which leaves the process.
 * It reads none of the user's settings, credentials or code.
 */
export async function warmUp(cacheDir: string, isSpare: () => boolean): Promise<void> {
  const nowhere = join(cacheDir, "nowhere");
  const modelRuntime = await pi.ModelRuntime.create({
    credentials: new ai.InMemoryCredentialStore(),
    modelsPath: null,
    refreshOnCreate: false,
  });
  const services = await pi.createAgentSessionServices({
    cwd: nowhere,
    agentDir: nowhere,
    modelRuntime,
    settingsManager: pi.SettingsManager.inMemory({}, { projectTrusted: false }),
    resourceLoaderOptions: { noExtensions: true, noSkills: true, noThemes: true, noContextFiles: true },
  });
  const { session } = await pi.createAgentSessionFromServices({
    services,
    sessionManager: pi.SessionManager.inMemory(nowhere),
    model: await addEchoModel(modelRuntime),
  });
  await setImmediate();
  if (isSpare()) await session.prompt("Hello");
  await setImmediate();
  if (isSpare()) {
    configureHttp(services.settingsManager);
    for await (const _ of (await fetch("data:,", { method: "POST", body: "{}" })).body ?? []);
  }
  session.dispose();
  await modelRuntime.dispose();
  // Made for its side effect: jiti loads its tsconfig reader on first use.
  createJiti(nowhere, { fsCache: false, tsconfigPaths: true });
}
