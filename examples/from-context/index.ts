import { type AgentContext, defineMinimalAgent } from "pi-web-runner/kit";

// A function is called once for each session, so the definition can depend on that session's folder and variables.
export default function ({ cwd, env, logger }: AgentContext) {
  const language = env.REPLY_LANGUAGE ?? "English";
  logger.info("configured", { language });
  return defineMinimalAgent({
    systemPrompt: `Always reply in ${language}.`,
    routes: [{ name: "settings", handler: () => ({ language, cwd }) }],
  });
}
