import type { PizzaPiSocket } from "./extension-sdk.ts";

type Metadata = Record<string, unknown>;

export interface ProviderInitContext {
  /** `providers.<id>` of `.pizzapi/config.json`. */
  config: Metadata;
  /** Sends an event to this session, its parent or a child, and to whatever routes match. */
  fireTrigger(sessionId: string, type: string, payload?: Metadata): Promise<void>;
  /** Adds to the values that the provider's cards show. They are stored with the session. */
  publishMetadata(sessionId: string, metadata: Metadata): void;
  /** Messages to and from services. */
  socket: PizzaPiSocket;
}

export interface ProviderContext {
  /** Aborted when the hook's time is up. */
  signal: AbortSignal;
  timeoutMs: number;
  /** When it is, in epoch milliseconds. */
  deadline: number;
  sessionId: string;
  sessionFile?: string;
  cwd: string;
  /** These three are only in the hooks of a prompt. `turnId` is 0 before it, and counts the model's replies from 1. */
  promptId?: string;
  turnId?: number;
  isFirstTurn?: boolean;
}

export interface ContextContribution {
  text: string;
  /** `append` by default. */
  placement?: "prepend" | "append";
  /** 100 by default. A lower one lies nearer to the system prompt's own text. */
  order?: number;
  /** Of one provider's with the same key, the first is used. */
  dedupeKey?: string;
  summary?: string;
  referencedArtifacts?: { id: string; type: string; label: string }[];
}

export interface ProviderWidget {
  id: string;
  label: string;
  /** A folder with an `index.html`; or the provider's metadata, under the endpoint's last word if it has that key. */
  source: { type: string; dir?: string; endpoint?: string };
}

type Hook<E, R = unknown> = (event: E, context: ProviderContext) => R | Promise<R>;

/** Runs inside each session. Only the members of the capabilities that it declares are used. */
export interface ExtensionProvider {
  id: string;
  capabilities: readonly ("context" | "lifecycle" | "ui-panel" | "metadata")[];
  init(context: ProviderInitContext): unknown;
  dispose(): unknown;

  onBeforeAgentStart?: Hook<
    { prompt: string; images?: unknown[]; systemPrompt: string },
    ContextContribution[] | undefined
  >;

  onSessionStart?: Hook<{
    reason: string;
    previousSessionFile?: string;
    model?: { provider: string; id: string; name: string };
  }>;
  /** `content` and `output` are JSON of pi's content blocks. */
  onTurnEnd?: Hook<{
    turnIndex: number;
    message: { role: string; content: string };
    toolResults: { name: string; output: string; isError: boolean }[];
  }>;
  onSessionClose?: Hook<{ reason: "close" | "error" | "complete"; sessionFile?: string }>;
  onSessionShutdown?: Hook<{ reason: string; targetSessionFile?: string }>;

  readonly panel?: { dir: string; requires?: readonly string[] };
  readonly sidebarWidgets?: readonly ProviderWidget[];
  readonly sessionMetadataCards?: readonly ProviderWidget[];

  getSessionMetadata?: Hook<string, Metadata>;
}
