import type {
  CreateAgentSessionFromServicesOptions,
  CreateAgentSessionRuntimeFactory,
  CreateAgentSessionServicesOptions,
  ExtensionAPI,
  ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import "@earendil-works/pi-ai";
import type { AgentAttachmentCatalogDecl } from "./attachments.ts";
import type { Subscription } from "./events.ts";
import type { Logger } from "./logger.ts";
import type { AgentRouteDecl } from "./routes.ts";

export type { ToolDefinition };
export type FromServicesOptions = CreateAgentSessionFromServicesOptions;
export type Model = NonNullable<FromServicesOptions["model"]>;
export type ThinkingLevel = NonNullable<FromServicesOptions["thinkingLevel"]>;

type ResourceOptions = NonNullable<CreateAgentSessionServicesOptions["resourceLoaderOptions"]>;
export type SkillsOverride = NonNullable<ResourceOptions["skillsOverride"]>;
export type PromptsOverride = NonNullable<ResourceOptions["promptsOverride"]>;
export type AgentsFilesOverride = NonNullable<ResourceOptions["agentsFilesOverride"]>;

/** A pi extension. It may return `{ dispose }`, which is called when the extension is unloaded. */
export type ExtensionFactory = (pi: ExtensionAPI) => unknown;

/** A model that pi knows, by name, or a whole pi model. */
export type AgentModel = Model | { provider: string; modelId: string };

export interface ScopedModelEntry {
  model: AgentModel;
  thinkingLevel?: ThinkingLevel;
}

export type SystemPromptValue = string | (() => string | Promise<string>);

/** A suggestion offered after `/`. Choosing it only fills the input box. */
export interface SlashCompletionDecl {
  name: string;
  description?: string;
  /** Defaults to `/name` and a space. */
  insertText?: string;
}

/** The fields that pi-web serves itself, which a runtime factory may carry too. */
export interface HostedFields {
  routes?: readonly AgentRouteDecl[];
  slashCompletions?: readonly SlashCompletionDecl[];
  /** `true`: never put an idle session to sleep. `false`: do so even if it has timers, servers or children. */
  keepAlive?: boolean;
  attachmentCatalog?: AgentAttachmentCatalogDecl;
  /** `"session"` gives each session an empty working folder of its own, instead of the agent's. */
  workspace?: "shared" | "session";
  /** Whether a message that starts with `!` runs as a shell command. By default, only if the agent has `bash`. */
  shellInput?: boolean;
  /** A folder with an `index.html`, from the agent's folder, which the web app shows beside the chat. */
  panel?: string;
  /** What the agent works on unattended: schedules, webhooks and other events. */
  subscriptions?: readonly Subscription[];
  /** Values for the flags that extensions register. */
  flags?: Record<string, string | boolean>;
}

/** Every field is optional, and one left out takes pi's default. */
export interface AgentDefinition extends HostedFields {
  model?: AgentModel;
  thinkingLevel?: ThinkingLevel;
  /** The models to cycle through. */
  scopedModels?: readonly ScopedModelEntry[];
  /** Replaces pi's base prompt. */
  systemPrompt?: SystemPromptValue;
  /** The only tools to offer, custom ones included. Overrides `noTools`. */
  tools?: readonly string[];
  excludeTools?: readonly string[];
  /** `"builtin"` keeps custom and extension tools; `"all"` keeps none. */
  noTools?: "all" | "builtin";
  // biome-ignore lint/suspicious/noExplicitAny: a list holds tools with different parameters
  customTools?: readonly ToolDefinition<any, any>[];
  /** Factories, or paths from the agent's folder. They load whatever `allowExtensions` says. */
  extensions?: readonly (string | ExtensionFactory)[];
  /** Which of the extensions that pi discovers may load, by file name without its suffix. */
  allowExtensions?: readonly string[];
  skills?: SkillsOverride;
  promptTemplates?: PromptsOverride;
  contextFiles?: AgentsFilesOverride;
}

/** What a default export that is a function receives. */
export interface AgentContext {
  cwd: string;
  /** pi's configuration folder, usually `~/.pi/agent`. */
  agentDir: string;
  env: Record<string, string | undefined>;
  logger: Logger;
}

export type RuntimeFactory = (
  options: Parameters<CreateAgentSessionRuntimeFactory>[0] & { projectTrusted: boolean },
) => ReturnType<CreateAgentSessionRuntimeFactory>;

// The runner adds these to what agents import.
declare module "@earendil-works/pi-ai" {
  export const Type: typeof import("typebox").Type;
}
declare module "@earendil-works/pi-coding-agent" {
  export const Type: typeof import("typebox").Type;
}
