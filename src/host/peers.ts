import { EventEmitter } from "node:events";
import { PiWebError } from "../protocol/errors.ts";
import type { AttentionItem } from "../protocol/events.ts";
import type { SessionSummary } from "../protocol/http.ts";
import type { ServiceMessage } from "../protocol/services.ts";

export interface Peer {
  /** The number of its lease, which no host before or after it has. */
  lease: number;
  url: string;
}

/** Another host has to do this. With no `peer`, none can just now, but one soon will. */
export class NotHere extends PiWebError {
  constructor(readonly peer?: Peer) {
    super("NOT_HERE", "Another host has that.");
  }
}

/** What only a host's memory knows of its sessions. */
export interface Presence {
  sessions: Record<string, Pick<SessionSummary, "status" | "activity">>;
  dialogs: AttentionItem[];
}

/** What hosts tell each other, and themselves. Each only says where to look, or may be lost. */
export interface Messages {
  /** A session has work in the store. */
  work: [{ sessionId: string; wake?: boolean }];
  routes: [];
  answers: [];
  tokens: [];
  services: [];
  to_service: [ServiceMessage];
  to_sessions: [ServiceMessage];
  session_ended: [sessionId: string];
  /** This host has become the leader. */
  leading: [];
  /** Work may have been left without a host: all that is in the store is to be looked over. */
  sweep: [];
  /** A host has gone, perhaps before it could send what it had to. */
  host_gone: [];
}

/** A host's place among those that share its store. This is that of one which is alone, and so has everything. */
export class Peers extends EventEmitter<Messages> {
  readonly isShared: boolean = false;
  /** Whether it is this host that fires schedules and runs services. */
  isLeader = true;
  /** Whether it should be sent requests. */
  isReady = true;

  /** Makes a session this host's, or throws `NotHere`. */
  async claim(_sessionId: string): Promise<void> {}

  async release(_sessionId: string): Promise<void> {}

  /** Throws `NotHere` if a new session is better off elsewhere. */
  assertRoom(): void {}

  assertLeader(): void {}

  /** With a session, to its owner, or else to a host that has room for it. */
  send<T extends keyof Messages>(_to: "all" | "leader" | { sessionId: string }, type: T, ...args: Messages[T]): void {
    (this as EventEmitter).emit(type, ...args);
  }

  /** Runs `work` while no other host runs any of that name. Callers order their own. */
  exclusive<T>(_name: string, work: () => Promise<T>): Promise<T> {
    return work();
  }

  /** That of each other host, as of a second ago. */
  async presence(): Promise<Presence[]> {
    return [];
  }

  /** The agent has started here, so this host can take its share. */
  async begin(): Promise<void> {
    this.emit("leading");
    this.emit("sweep");
  }
}
