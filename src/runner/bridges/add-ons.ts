import { SUBAGENT_VARIABLE } from "../../protocol/constants.ts";
import { messageOf, PiWebError } from "../../protocol/errors.ts";
import { addCommandHooks } from "../hooks.ts";
import { findModel, fullName } from "../models.ts";
import { addMcpServers, readOverlays, type Subagent } from "../overlays.ts";
import { aroundToolCalls } from "../pi.ts";
import { findProviders } from "../providers/discovery.ts";
import { Providers } from "../providers/providers.ts";
import type { Bridge, BridgeContext } from "./bridge.ts";

/** What the user's config, providers and packages add to an agent, beyond what pi loads itself. */
export function addOnsBridge(context: BridgeContext): Bridge {
  const { log } = context;
  let providers: Providers | undefined;
  let agents: Subagent[] = [];
  let role: Subagent | undefined;

  /** The role's model, unless the call names one, or the user does not have it. */
  function chooseModel(args: Record<string, unknown>, { name, model }: Subagent): void {
    const { modelRuntime } = context.session;
    try {
      const found = model && !args.model ? findModel(modelRuntime, model) : undefined;
      if (found && !modelRuntime.hasConfiguredAuth(found.provider))
        throw new Error(`There are no credentials for ${fullName(found)}.`);
      if (found) args.model = { provider: found.provider, id: found.id };
    } catch (error) {
      log.warn(`The agent ${name} uses this session's model. ${messageOf(error)}`);
    }
  }

  return {
    async prepare({ folders, configs, additions }) {
      const files = findProviders(context, folders, configs);
      if (context.agent.factory) {
        if (files.length > 0) log.warn("Providers are not loaded, since a runtime factory builds its own session.");
        return;
      }
      const overlays = await readOverlays(context, folders);
      const wanted = process.env[SUBAGENT_VARIABLE];
      agents = overlays.agents;
      role = agents.find(({ name }) => name === wanted);
      if (wanted && !role) throw new PiWebError("AGENT_LOAD_FAILED", `No package has the agent "${wanted}" any more.`);
      const list = agents.map(({ name, description }) => `- ${name}: ${description}`);
      if (list.length > 0 && !role)
        additions.prompts.push(
          ["spawn_session can give a child one of these roles, as its `agent`:", ...list].join("\n"),
        );
      additions.onlyTools = role?.tools;
      additions.prompts.push(...overlays.rules, ...(role ? [role.prompt] : []));

      providers = files.length > 0 ? new Providers(files, configs.all, context) : undefined;
      const hasMcp = context.agent.definition.allowExtensions?.includes("mcp") ?? true;
      additions.extension = (api) => {
        providers?.register(api);
        addCommandHooks(api, configs.all, log);
        const sources = [...overlays.mcp, ...configs.all.map((json) => ({ json }))];
        for (const source of hasMcp ? sources : []) addMcpServers(api, source, folders.workDir, log.warn);
      };
    },
    attach(session) {
      aroundToolCalls(session, {
        async before(name, args) {
          if (name !== "spawn_session" || args.agent === undefined) return undefined;
          const chosen = agents.find((agent) => agent.name === args.agent);
          if (!chosen)
            return `There is no agent "${args.agent}". There are: ${agents.map((agent) => agent.name).join(", ") || "none"}.`;
          chooseModel(args, chosen);
        },
      });
    },
    close() {
      if (providers) providers.isClosedByHost = true;
    },
    commands: { list_providers: () => providers?.current.map((provider) => provider.describe()) ?? [] },
  };
}
