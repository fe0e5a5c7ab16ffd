import type {
  AgentSession,
  AgentSessionServices,
  CreateAgentSessionRuntimeFactory,
  EventBus,
  ExtensionAPI,
  ModelRuntime,
} from "@earendil-works/pi-coding-agent";
import type {
  AgentDefinition,
  AgentModel,
  Logger,
  Model,
  RuntimeFactory,
  ThinkingLevel,
  ToolDefinition,
} from "../kit/index.ts";
import { messageOf } from "../protocol/errors.ts";
import type { Params } from "../protocol/frames.ts";
import type { Agent } from "./definition.ts";
import type { Extensions, Folders } from "./extensions.ts";
import { DefinitionError } from "./load-error.ts";
import { currentModel, findModel, fullName } from "./models.ts";
import { configureHttp, PI_TOOLS, pi } from "./pi.ts";
import { readSettings } from "./settings.ts";

import { addStubModel } from "./stub-model.ts";

/** What was chosen for this session over HTTP, which outranks the definition. */
export interface Choices {
  model?: string;
  modelRequired?: boolean;
  thinkingLevel?: ThinkingLevel;
}

/** What bridges add to a session that is built from a definition. */
export interface Additions {
  /** Offered as part of the default set. */
  tools: ToolDefinition[];
  /** Narrows what the definition allows. */
  onlyTools?: string[];
  /** Appended to the system prompt. */
  prompts: string[];
  /** Loaded after the agent's own. */
  extension?: (api: ExtensionAPI) => void;
  createEventBus?: () => EventBus;
}

export interface RuntimeOptions extends Pick<Params<"load">, "stub" | "defaultModel" | "trial"> {
  folders: Folders;
  extensions: Extensions;
  choices: Choices;
  additions: Additions;
  log: Logger;
}

/**
 * Does all that can be done without the transcript, so that a broken agent is found while the old one still
 * serves, and returns the factory with which pi builds this session and any that replaces it.
 */
export function prepareRuntime(agent: Agent, options: RuntimeOptions): Promise<CreateAgentSessionRuntimeFactory> {
  return agent.factory ? fromFactory(agent.factory, options) : fromDefinition(agent.definition, options);
}

async function fromDefinition(
  definition: AgentDefinition,
  options: RuntimeOptions,
): Promise<CreateAgentSessionRuntimeFactory> {
  const prepare = async () => {
    const services = await createServices(definition, options);
    const stub = await stubFor(services.modelRuntime, options);
    const declared = (model: AgentModel) => stub ?? declaredModel(services.modelRuntime, model);
    return {
      services,
      stub,
      model: definition.model && declared(definition.model),
      scopedModels: definition.scopedModels?.map((entry) => ({ ...entry, model: declared(entry.model) })),
    };
  };
  const prepared = [await prepare()];

  return async ({ cwd, sessionManager, sessionStartEvent }) => {
    const { stub, model, scopedModels, ...rest } = prepared.pop() ?? (await prepare());
    const services = { ...rest.services, cwd };
    const { modelRuntime } = services;
    const chosen = chosenModel(modelRuntime, options);
    const created = await pi.createAgentSessionFromServices({
      services,
      sessionManager,
      sessionStartEvent,
      model:
        stub ?? chosen ?? model ?? (options.defaultModel ? findModel(modelRuntime, options.defaultModel) : undefined),
      thinkingLevel: options.choices.thinkingLevel ?? definition.thinkingLevel,
      scopedModels,
      tools:
        options.additions.onlyTools?.filter((name) => allows(definition, name)) ??
        (definition.tools && [...definition.tools]),
      excludeTools: definition.excludeTools && [...definition.excludeTools],
      noTools: definition.noTools,
      customTools: [...(definition.customTools ?? []), ...offered(options.additions.tools, definition)],
    });
    if (created.modelFallbackMessage && currentModel(created.session)) options.log.warn(created.modelFallbackMessage);
    return { ...created, services, diagnostics: [] };
  };
}

async function fromFactory(
  factory: RuntimeFactory,
  options: RuntimeOptions,
): Promise<CreateAgentSessionRuntimeFactory> {
  const { cwd, cwdTrusted, workDir, agentDir } = options.folders;
  configureHttp(readSettings(cwd, agentDir, cwdTrusted, options.log));
  const create: CreateAgentSessionRuntimeFactory = async (request) => {
    const created = await factory({ ...request, projectTrusted: cwdTrusted && request.cwd === cwd });
    if (!(created?.session instanceof pi.AgentSession) || !created.services) {
      throw new DefinitionError("A runtime factory must return { session, services }", "export default");
    }
    if (created.session.sessionManager !== request.sessionManager) {
      const why = "which holds the session's history";
      throw new DefinitionError(
        `A runtime factory must use the sessionManager that it is given, ${why}`,
        "sessionManager",
      );
    }
    await applyChoices(created.session, options);
    return { ...created, diagnostics: created.diagnostics ?? [] };
  };
  if (options.trial) {
    // The only way to learn whether a factory works is to call it.
    const rehearsal = { cwd: workDir, agentDir, sessionManager: pi.SessionManager.inMemory(workDir) };
    await (await pi.createAgentSessionRuntime(create, rehearsal)).dispose();
  }
  return create;
}

async function createServices(
  definition: AgentDefinition,
  { folders, extensions, additions, log }: RuntimeOptions,
): Promise<AgentSessionServices> {
  const { cwd, cwdTrusted, agentDir } = folders;
  const settingsManager = readSettings(cwd, agentDir, cwdTrusted, log);
  configureHttp(settingsManager);
  const prompt =
    typeof definition.systemPrompt === "function" ? await definition.systemPrompt() : definition.systemPrompt;
  if (definition.systemPrompt !== undefined && typeof prompt !== "string") {
    throw new DefinitionError(`systemPrompt must return a string, not ${typeof prompt}`, "systemPrompt");
  }
  const services = await pi.createAgentSessionServices({
    cwd,
    agentDir,
    settingsManager,
    // pi refreshes the models again once extensions have added theirs.
    modelRuntime: await pi.ModelRuntime.create({ refreshOnCreate: false }),
    resourceLoaderOptions: {
      ...(await extensions.loaderOptions(definition, folders, settingsManager, additions.extension)),
      eventBus: additions.createEventBus?.(),
      appendSystemPromptOverride: (base) => [...base, ...additions.prompts],
      noThemes: true,
      // Not `systemPrompt`, which pi reads as a file name whenever such a file exists.
      systemPromptOverride: (base) => prompt ?? base,
      skillsOverride: definition.skills,
      promptsOverride: definition.promptTemplates,
      agentsFilesOverride: definition.contextFiles,
    },
  });
  extensions.check(services.resourceLoader.getExtensions(), folders, log);
  for (const { message } of services.diagnostics) log.warn(message);
  return services;
}

function allows({ tools, noTools }: AgentDefinition, name: string): boolean {
  if (tools?.includes(name) || tools?.includes(`+${name}`)) return true;
  if (tools?.length === 0 || tools?.some((one) => one === `-${name}` || !/^[+-]/.test(one)) || noTools === "all")
    return false;
  return !noTools || !PI_TOOLS.includes(name);
}

/** Under `noTools` or a `tools` list an agent gets only those that it names. Its own tool of the same name wins. */
function offered(hostTools: ToolDefinition[], { tools, noTools, customTools }: AgentDefinition): ToolDefinition[] {
  const hasDefaults = !noTools && tools?.length !== 0 && (tools?.every((name) => /^[+-]/.test(name)) ?? true);
  return hostTools.filter(
    ({ name }) =>
      (tools?.includes(name) || tools?.includes(`+${name}`) || (hasDefaults && !tools?.includes(`-${name}`))) &&
      !customTools?.some((own) => own.name === name),
  );
}

async function applyChoices(session: AgentSession, options: RuntimeOptions): Promise<void> {
  const chosen = chosenModel(session.modelRuntime, options);
  const model = (await stubFor(session.modelRuntime, options)) ?? chosen;
  if (model && fullName(model) !== (session.model && fullName(session.model))) await session.setModel(model);
  if (options.choices.thinkingLevel) session.setThinkingLevel(options.choices.thinkingLevel);
}

async function stubFor(models: ModelRuntime, { stub }: RuntimeOptions): Promise<Model | undefined> {
  const wanted = stub === "always" || (stub === "if-no-model" && models.getAvailableSnapshot().length === 0);
  return wanted ? addStubModel(models) : undefined;
}

function declaredModel(models: ModelRuntime, model: AgentModel): Model {
  try {
    return findModel(models, model);
  } catch (error) {
    throw new DefinitionError(messageOf(error), "modelId" in model ? model.modelId : undefined);
  }
}

/** A model that was removed after it was chosen must not lock its session out. */
function chosenModel(models: ModelRuntime, { choices, log }: RuntimeOptions): Model | undefined {
  try {
    return choices.model ? findModel(models, choices.model) : undefined;
  } catch (error) {
    if (choices.modelRequired) throw error;
    log.warn(`This session's model is gone, so it uses the agent's. ${messageOf(error)}`);
    return undefined;
  }
}
