import type { StateEntry } from "../../protocol/agent.ts";
import type { RequestParams } from "../../protocol/frames.ts";
import { staleRev } from "../../protocol/state-value.ts";
import type { Session } from "../session.ts";
import type { Bridge, RequestHandlers } from "./bridge.ts";

/** The state that all sessions with this one's source share. It lives in the store alone. */
export class AgentStateBridge implements Bridge {
  readonly requests: RequestHandlers = {
    agent_state_read: ({ key }) => this.read(key),
    agent_state_write: (write) => this.write(write),
  };

  constructor(private readonly session: Session) {}

  read(key?: string): Promise<StateEntry[]> {
    return this.session.host.store.agentState.read(this.session.record.source, key);
  }

  async write({ key, json, rev }: RequestParams<"agent_state_write">): Promise<number> {
    const { host, record } = this.session;
    const written = await host.store.agentState.write(record.source, key, json ?? null, rev);
    if (written !== undefined) return written;
    throw staleRev(key, (await this.read(key))[0]?.rev);
  }
}
