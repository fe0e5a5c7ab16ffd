import type { HostToolSpec } from "../../protocol/agent.ts";
import { PiWebError } from "../../protocol/errors.ts";
import type { HostTool } from "../add-on.ts";
import type { Session } from "../session.ts";
import type { Bridge, RequestHandlers } from "./bridge.ts";

/** Runs the tools that add-ons offer. The runner has only their names and schemas. */
export class ToolsBridge implements Bridge {
  readonly requests: RequestHandlers = {
    host_tool: async ({ name, args }) => {
      const tool = this.#tools.find((one) => one.name === name);
      if (!tool) throw new PiWebError("NOT_FOUND", `The host has no tool "${name}".`);
      return { ...(await tool.run(this.session, args)) };
    },
  };

  constructor(private readonly session: Session) {}

  get specs(): HostToolSpec[] {
    return this.#tools.map((tool) => tool.spec());
  }

  get #tools(): HostTool[] {
    return this.session.host.addOns.flatMap(({ tools }) => tools);
  }
}
