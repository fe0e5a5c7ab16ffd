import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { Logger } from "../../kit/index.ts";
import type { CommandType, Params, Result } from "../../protocol/frames.ts";
import type { Channel } from "../channel.ts";
import type { Agent } from "../definition.ts";
import type { Resources } from "../resources.ts";
import type { RpcMode } from "../rpc-mode.ts";
import type { Choices } from "../runtime.ts";

export type CommandHandlers = { [T in CommandType]?: (params: Params<T>) => Result<T> | Promise<Result<T>> };

/** One concern that pi-web adds to a pi session. It exists before the agent's first line runs. */
export interface Bridge {
  /** Commands that no bridge takes go to pi. */
  commands?: CommandHandlers;
  /** The session is now this runner's, so what was held back may be sent. */
  open?(request: Params<"open">): void;
  /** Called with each pi session, before its `session_start`. */
  attach?(session: AgentSession): void;
  /** The host has ended the input. */
  close?(): void;
}

export interface BridgeContext {
  readonly request: Params<"load">;
  readonly channel: Channel;
  readonly rpc: RpcMode;
  readonly log: Logger;
  readonly choices: Choices;
  readonly resources: Resources;
  readonly agent: Agent;
  /** pi's current session. */
  readonly session: AgentSession;
  /** A dialog is open: if `session_start` opened it, the session is as ready as it can get. */
  waitsForUser(): void;
}
