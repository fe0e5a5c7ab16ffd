import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import type { Server } from "node:net";
import type { Channel } from "./channel.ts";

/** None of the runner's own timers is referenced and it has no server, so any of these is the agent's. */
const PINNING = new Set(["Timeout", "TCPServerWrap", "PipeServerWrap", "UDPWrap", "FSEventWrap", "StatWatcher"]);

export interface ResourceOptions {
  isSpawningMcpServer?(): boolean;
  onListenError?(error: Error): void;
}

/** Follows the children and servers that the agent's code starts. */
export class Resources {
  readonly #mcpServers = new Set<ChildProcess>();
  readonly #servers = new Set<Server>();

  constructor(channel: Channel, { isSpawningMcpServer, onListenError }: ResourceOptions = {}) {
    subscribe("child_process", (message) => {
      const child = (message as { process: ChildProcess }).process;
      const isMcp = isSpawningMcpServer?.();
      child.once("spawn", () => {
        if (isMcp) this.#mcpServers.add(child.once("exit", () => this.#mcpServers.delete(child)));
        if (!child.pid || !leadsGroup(child.pid)) return;
        // Killing this process's group would miss it.
        channel.notify("child", { group: child.pid });
        channel.flush();
      });
    });
    subscribe("tracing:net.server.listen:asyncEnd", (message) => {
      const { server } = message as { server: Server };
      this.#servers.add(server.once("close", () => this.#servers.delete(server)));
    });
    subscribe("tracing:net.server.listen:error", (message) => onListenError?.((message as { error: Error }).error));
  }

  /** Whether the agent has work of its own going, which sleep would end. pi starts MCP servers again by itself. */
  get pinned(): boolean {
    const active = process.getActiveResourcesInfo();
    const children = active.filter((kind) => kind === "ProcessWrap").length;
    return children > this.#mcpServers.size || active.some((kind) => PINNING.has(kind));
  }

  get ports(): number[] {
    return [...this.#servers].flatMap((server) => {
      const address = server.address();
      return typeof address === "object" && address ? [address.port] : [];
    });
  }
}

function leadsGroup(pid: number): boolean {
  try {
    return process.kill(-pid, 0);
  } catch {
    return false;
  }
}
