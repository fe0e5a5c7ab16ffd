import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { PiWebError } from "../../protocol/errors.ts";
import { currentModel, findModel, fullName } from "../models.ts";
import { ai, beforeAppend, pi } from "../pi.ts";
import { type Bridge, type BridgeContext, jsonResult } from "./bridge.ts";

/** Lists and switches models with the credentials of the moment, and reports the model in use and what it has cost. */
export function modelsBridge(context: BridgeContext): Bridge {
  const { channel, choices } = context;

  const report = (session: AgentSession) => {
    const model = currentModel(session);
    channel.notify("usage", {
      model: model && { provider: model.provider, modelId: model.id },
      thinkingLevel: session.thinkingLevel,
      stats: { ...session.getSessionStats() },
    });
  };
  const freshModels = async () => {
    await context.session.modelRuntime.refresh({ allowNetwork: false });
    return context.session.modelRuntime;
  };

  const listModels = pi.defineTool({
    name: "list_models",
    label: "List models",
    description: "List the models that a spawned session can use.",
    parameters: ai.Type.Object({
      onlyAvailable: ai.Type.Optional(ai.Type.Boolean({ description: "Only those with credentials; true by default" })),
    }),
    async execute(_callId, { onlyAvailable = true }) {
      const models = await freshModels();
      const listed = onlyAvailable ? models.getAvailableSnapshot() : models.getModels();
      return jsonResult({ models: listed.map(({ provider, id }) => ({ provider, id })) });
    },
  });

  return {
    tools: context.request.hosted && [listModels],
    attach(session) {
      report(session);
      session.subscribe(({ type }) => {
        if (type === "agent_settled" || type === "compaction_end") report(session);
      });
      beforeAppend(session.sessionManager, ({ type }) => {
        if (type === "model_change" || type === "thinking_level_change") channel.owe(() => report(session));
      });
    },
    commands: {
      get_available_models: async () => ({
        models: (await freshModels()).getAvailableSnapshot().map(({ headers: _mayHoldKeys, ...model }) => model),
      }),
      async set_model(wanted) {
        const models = await freshModels();
        const model = findModel(models, { provider: wanted.provider, modelId: wanted.modelId });
        if (!(await models.checkAuth(model.provider))) {
          throw new PiWebError("NO_MODEL", `There are no credentials for ${fullName(model)}. Run \`pi-web login\`.`);
        }
        await context.session.setModel(model);
        choices.model = fullName(model);
      },
      set_thinking_level({ level }) {
        context.session.setThinkingLevel(level);
        choices.thinkingLevel = level;
      },
    },
  };
}
