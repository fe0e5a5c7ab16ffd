import type { AgentSession, AgentSessionRuntime, ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import type { Logger, ToolDefinition } from "../../kit/index.ts";
import type { Params } from "../../protocol/frames.ts";
import type { Attachments } from "../attachment-context.ts";
import type { Channel } from "../channel.ts";
import type { CommandHandlers } from "../commands.ts";
import type { Agent } from "../definition.ts";
import type { Extensions, Folders } from "../extensions.ts";
import type { HostLink } from "../host-link.ts";
import type { Modules } from "../modules.ts";
import type { OpenDialogs } from "../open-dialogs.ts";
import type { Resources } from "../resources.ts";
import type { Additions, Choices } from "../runtime.ts";
import type { TurnTracker } from "../turn-tracker.ts";
import type { readConfigs } from "../user-config.ts";

/** One concern that pi-web adds to a pi session. It exists before the agent's first line runs. */
export interface Bridge {
  /** Commands that no bridge takes go to pi. */
  commands?: CommandHandlers;
  /** The definition has loaded, and pi's session is about to be built from it and `additions`. */
  prepare?(plan: {
    folders: Folders;
    configs: ReturnType<typeof readConfigs>;
    additions: Additions;
  }): void | Promise<void>;
  /** Added to the default set. */
  tools?: ToolDefinition[];
  /** The session is now this runner's, so what was held back may be sent. */
  open?(request: Params<"open">): void;
  /** Called with each pi session, before its `session_start`. */
  attach?(session: AgentSession): void;
  /** Whether sleep would cut off something of its own. */
  isPinned?(): boolean;
  /** The user has aborted whatever is going on. */
  abort?(): void;
  /** The runner is about to shut down. */
  close?(): void;
}

export interface BridgeContext {
  readonly request: Params<"load">;
  readonly channel: Channel;
  readonly host: HostLink;
  readonly turn: TurnTracker;
  readonly dialogs: OpenDialogs;
  readonly modules: Modules;
  readonly extensions: Extensions;
  /** Absent in a runner that has no host. */
  readonly attachments?: Attachments;
  readonly log: Logger;
  readonly choices: Choices;
  readonly resources: Resources;
  readonly agent: Agent;
  readonly bridges: readonly Bridge[];
  readonly runtime: AgentSessionRuntime;
  /** pi's current session. */
  readonly session: AgentSession;
  /** Settles when `session_start` has ended, and pi's session is not being replaced. */
  started(): Promise<void>;
  /** Ends the process, with this as the reason. */
  fail(error: unknown): never;
}

/** Replaces parts of the UI that pi's RPC mode gives to extensions. */
export function extendUi(session: AgentSession, parts: Partial<ExtensionUIContext>): void {
  const bind = session.bindExtensions.bind(session);
  session.bindExtensions = (bindings) =>
    bind({ ...bindings, uiContext: bindings.uiContext && Object.assign(bindings.uiContext, parts) });
}

/** A tool's result, for the model as JSON text and for clients as it is. */
export function jsonResult(details: object) {
  return { content: [{ type: "text" as const, text: JSON.stringify(details) }], details };
}
