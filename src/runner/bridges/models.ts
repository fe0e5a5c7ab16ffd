import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { PiWebError } from "../../protocol/errors.ts";
import { currentModel, findModel, fullName } from "../models.ts";
import { beforeAppend } from "../pi.ts";
import type { Bridge, BridgeContext } from "./bridge.ts";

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

  return {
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
