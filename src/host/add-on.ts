import * as z from "zod";
import type { HostToolSpec } from "../protocol/agent.ts";
import { validate } from "../protocol/validate.ts";
import type { Bridge } from "./bridges/bridge.ts";
import type { Session } from "./session.ts";

/** A part that builds on sessions, which know it only by this. */
export interface AddOn {
  bridge(session: Session): Bridge;
  /** Offered to every agent as part of the default set. */
  tools: readonly HostTool[];
  /** The session is gone for good. */
  erased?(sessionId: string): Promise<void>;
  /** Under `--watch`, a file of the agent in `dir` has changed. */
  codeChanged?(dir: string): void;
}

/** A tool that the host runs. The runner's later frames wait for it, so it must not wait for any runner. */
export interface HostTool {
  spec(): HostToolSpec;
  name: string;
  run(session: Session, args: unknown): Promise<object>;
}

/** Declares a tool whose result the model reads as JSON. */
export function hostTool<S extends z.ZodObject>(
  name: string,
  description: string,
  schema: S,
  run: (args: z.output<S>, session: Session) => object | Promise<object>,
): HostTool {
  let parameters: HostToolSpec["parameters"] | undefined;
  return {
    name,
    spec() {
      parameters ??= JSON.parse(JSON.stringify(z.toJSONSchema(schema, { io: "input" }), withoutBounds));
      return { name, description, parameters: { ...parameters } };
    },
    run: async (session, args) => run(validate(schema, args), session),
  };
}

/** They cost tokens in every request, some providers refuse them, and the host checks them anyway. */
function withoutBounds(key: string, value: unknown): unknown {
  if (key === "additionalProperties" && value !== false) return true;
  return /^(\$schema|pattern|propertyNames|default|(min|max)(Length|Items|imum))$/.test(key) ? undefined : value;
}
