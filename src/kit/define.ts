import type { AgentDefinition, HostedFields, RuntimeFactory } from "./types.ts";

/**
 * Returns its argument, typed.
 *
 * @example
 * export default defineAgent({ systemPrompt: "Answer in one sentence." });
 */
export function defineAgent(definition: AgentDefinition): AgentDefinition {
  return definition;
}

/** No tools, and none of the extensions, skills, prompt templates or context files that pi would discover. */
export const minimalAgentPreset: AgentDefinition = {
  noTools: "all",
  allowExtensions: [],
  skills: ({ diagnostics }) => ({ skills: [], diagnostics }),
  promptTemplates: ({ diagnostics }) => ({ prompts: [], diagnostics }),
  contextFiles: () => ({ agentsFiles: [] }),
};

/** An agent that can only talk, until `overrides` replace fields of {@link minimalAgentPreset}. */
export function defineMinimalAgent(overrides: AgentDefinition = {}): AgentDefinition {
  return { ...minimalAgentPreset, ...overrides };
}

export const RUNTIME_FACTORY_BRAND = "__piRuntimeFactory";

/**
 * Marks a function as one that builds pi's session itself, instead of returning a definition.
 *
 * @example
 * export default markRuntimeFactory(async (options) => ({ ... }), { routes });
 */
export function markRuntimeFactory(factory: RuntimeFactory, fields: HostedFields = {}): RuntimeFactory & HostedFields {
  return Object.assign(factory, fields, { [RUNTIME_FACTORY_BRAND]: true });
}
