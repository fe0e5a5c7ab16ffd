import type { AgentSession, ModelRuntime } from "@earendil-works/pi-coding-agent";
import { closest } from "fastest-levenshtein";
import type { AgentModel, Model } from "../kit/index.ts";
import { STUB_PROVIDER } from "../protocol/constants.ts";
import { PiWebError } from "../protocol/errors.ts";
import type { BridgeContext } from "./bridges/bridge.ts";
import { pi } from "./pi.ts";

const HOW_TO_ADD = "Put an API key such as ANTHROPIC_API_KEY in the agent's .env, or run `pi-web login`.";

/** Finds a model by `provider/id`, by bare id or by reference. Names are never guessed at. */
export function findModel(models: ModelRuntime, wanted: AgentModel | string): Model {
  if (typeof wanted === "object" && "api" in wanted) return wanted;
  const name = typeof wanted === "string" ? wanted : `${wanted.provider}/${wanted.modelId}`;
  const known = [...models.getAvailableSnapshot(), ...models.getModels()];
  const model = known.find((one) => fullName(one) === name) ?? known.find((one) => one.id === wanted);
  if (model) return model;
  const nearest = closest(name.slice(0, 200), known.map(fullName));
  throw new PiWebError("MODEL_NOT_FOUND", `Unknown model "${name}". Did you mean "${nearest}"?`);
}

/** pi stands in a placeholder for a missing model. */
export function currentModel({ model }: AgentSession): Model | undefined {
  return model?.provider === "unknown" ? undefined : model;
}

/** Makes sure that the session can be prompted, picking up credentials that were added since it started. */
export async function requireModel({
  session,
  request,
  agent,
}: Pick<BridgeContext, "session" | "request" | "agent">): Promise<void> {
  const { modelRuntime, settingsManager } = session;
  const current = currentModel(session);
  const isStandIn = request.stub === "if-no-model" && current?.provider === STUB_PROVIDER;
  if (current && !isStandIn && modelRuntime.hasConfiguredAuth(current.provider)) return;

  await modelRuntime.refresh({ allowNetwork: false });
  if (isStandIn) {
    if (modelRuntime.getAvailableSnapshot().every(({ provider }) => provider === STUB_PROVIDER)) return;
    modelRuntime.unregisterProvider(STUB_PROVIDER);
    const { model } = agent.definition;
    if (model) return session.setModel(findModel(modelRuntime, model));
  } else if (current) {
    if (await modelRuntime.checkAuth(current.provider)) return;
    throw new PiWebError("NO_MODEL", `There are no credentials for ${fullName(current)}. ${HOW_TO_ADD}`);
  }

  // pi does not export its choice of a default model, but makes it for any new session.
  await settingsManager.reload();
  const cwd = session.sessionManager.getCwd();
  const { session: probe } = await pi.createAgentSession({
    modelRuntime,
    settingsManager,
    sessionManager: pi.SessionManager.inMemory(cwd),
    resourceLoader: new pi.DefaultResourceLoader({ cwd, agentDir: pi.getAgentDir(), settingsManager }),
  });
  const chosen = currentModel(probe);
  probe.dispose();
  if (!chosen)
    throw new PiWebError("NO_MODEL", `No model is configured. ${HOW_TO_ADD} To try without one, use --stub.`);
  await session.setModel(chosen);
}

export function fullName(model: Model): string {
  return `${model.provider}/${model.id}`;
}
