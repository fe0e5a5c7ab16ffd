// What `@pizzapi/extension-sdk` resolves to. It talks to the host over `pi.events`, as a bundled copy of that would.

export const CHANNELS = {
  probe: "pizzapi:host:probe",
  ready: "pizzapi:host:ready",
  toService: "pizzapi:service_message",
  fromService: "pizzapi:service_message:received",
  approval: "pizzapi:approval:request",
} as const;

interface EventBus {
  emit(channel: string, data: unknown): void;
  on(channel: string, handler: (data: unknown) => void): () => void;
}

/** An extension's `pi`, or its `pi.events`. */
export type PiOrEvents = EventBus | { events: EventBus };

export interface PizzaPiHostInfo {
  apiVersion: 1;
  capabilities: string[];
}

export type ApprovalField = ({ name: string } | { key: string; label?: string }) & {
  value: unknown;
  editable?: boolean;
  multiline?: boolean;
};
export type ApprovalAction = string | { id: string; label?: string; style?: "primary" | "danger" | "default" };

export interface ApprovalRequest {
  title: string;
  /** Markdown. `description` means the same. */
  message?: string;
  description?: string;
  toolName?: string;
  icon?: string;
  fields?: readonly ApprovalField[];
  /** `approve` and `reject` by default. */
  actions?: readonly ApprovalAction[];
}

export interface ApprovalDecision {
  /** `reject` if it was cancelled, or nobody answered in time. */
  action: string;
  /** Whether the action is `approve`. */
  approved: boolean;
  /** The editable fields that the person changed, by key. */
  edits?: Record<string, string>;
  /** There was no way to ask. */
  unavailable?: boolean;
}

export interface ServiceEnvelope {
  serviceId: string;
  type: string;
  // biome-ignore lint/suspicious/noExplicitAny: each service knows what it is sent
  payload?: any;
  id?: string;
  requestId?: string;
  sessionId?: string;
}

export interface PizzaPiSocket {
  on(event: "service_message", listener: (message: ServiceEnvelope) => unknown): unknown;
  off(event: "service_message", listener: (message: ServiceEnvelope) => unknown): unknown;
  emit(event: "service_message", message: Partial<ServiceEnvelope> & { type: string }): unknown;
}

export interface ServiceInitOptions {
  isShuttingDown(): boolean;
  announcePanel(port: number): void;
  announceSigilServer(port: number): void;
}

export interface ServiceSubscription {
  subscriptionId: string;
  /** Empty for a route that starts a session for each event. */
  sessionId: string;
  triggerType: string;
  runnerId: string;
  params?: Record<string, unknown>;
  filters?: unknown[];
  filterMode?: "and" | "or";
}

export interface ReconcileOptions {
  mode: "snapshot" | "delta";
  action?: "subscribe" | "update" | "unsubscribe";
}

export interface ServiceHandler {
  readonly id: string;
  init(socket: PizzaPiSocket, options: ServiceInitOptions): unknown;
  dispose(): unknown;
  handleSessionEnded?(sessionId: string): unknown;
  /** With this, subscribers' params are the service's settings, and no longer filter its events. */
  reconcileSubscriptions?(subscriptions: ServiceSubscription[], options: ReconcileOptions): unknown;
}

export function isPizzaPiHostInfo(value: unknown): value is PizzaPiHostInfo {
  const { apiVersion, capabilities } = Object(value);
  return apiVersion === 1 && Array.isArray(capabilities) && capabilities.every((one) => typeof one === "string");
}

export function detectPizzaPiHost(pi: PiOrEvents): PizzaPiHostInfo | undefined {
  const answers: unknown[] = [];
  busOf(pi).emit(CHANNELS.probe, { respond: (info: unknown) => answers.push(info) });
  return answers.find(isPizzaPiHostInfo);
}

/** Calls `listener` once, as soon as there is a host. Returns a function that cancels that. */
export function onPizzaPiHost(pi: PiOrEvents, listener: (host: PizzaPiHostInfo) => void): () => void {
  const host = detectPizzaPiHost(pi);
  if (host) {
    listener(host);
    return () => {};
  }
  const cancel = busOf(pi).on(CHANNELS.ready, (info) => {
    if (!isPizzaPiHostInfo(info)) return;
    cancel();
    listener(info);
  });
  return cancel;
}

/** Sends a service a message, to which there is no reply. */
export function sendServiceMessage(pi: PiOrEvents, serviceId: string, type: string, payload?: unknown): void {
  busOf(pi).emit(CHANNELS.toService, { serviceId, type, payload });
}

/**
 * Asks a person, and waits for their decision.
 *
 * @example
 * if (!(await requestApproval(pi, { title: "Send it?" })).approved) return { block: true, reason: "Rejected" };
 */
export async function requestApproval(pi: PiOrEvents, request: ApprovalRequest): Promise<ApprovalDecision> {
  if (typeof request?.title !== "string") throw new TypeError("An approval needs a title.");
  if (!detectPizzaPiHost(pi)) return { action: "unavailable", approved: false, unavailable: true };
  return new Promise((respond) => busOf(pi).emit(CHANNELS.approval, { request, respond }));
}

function busOf(pi: PiOrEvents): EventBus {
  return "events" in pi ? pi.events : pi;
}
