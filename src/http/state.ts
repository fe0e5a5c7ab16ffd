import * as z from "zod";
import type { StateEntry } from "../protocol/agent.ts";
import { SURFACE_KEY_PREFIX } from "../protocol/constants.ts";
import { messageOf, PiWebError } from "../protocol/errors.ts";
import { Ack, StateQuery, StateValues, StateWrite } from "../protocol/http.ts";
import { LIMITS } from "../protocol/limits.ts";
import { FLOOR_KEY, toStateJson } from "../protocol/state-value.ts";
import { ACK, sessionEndpoint } from "./endpoint.ts";

const writing = { body: StateWrite, bodyLimit: 4 * LIMITS.stateValueBytes, response: Ack.extend({ rev: z.number() }) };
const reading = { query: StateQuery, response: StateValues };

export const stateEndpoints = [
  sessionEndpoint(
    "GET /shared-state",
    { summary: "The session's shared state, without waking it", ...reading },
    async ({ session, query }) => {
      const entries = await session.bridges.state.entries();
      return toValues(query.key === undefined ? [...entries.values()] : [entries.get(query.key) ?? []].flat());
    },
  ),

  sessionEndpoint(
    "POST /state",
    { summary: "Write a key of the session's shared state", ...writing },
    async ({ session, body }) => {
      if (body.key.startsWith(SURFACE_KEY_PREFIX)) {
        throw new PiWebError("VALIDATION_FAILED", "Only the agent writes a surface's state. Send it a command.", {
          fields: ["key"],
        });
      }
      return { ...ACK, rev: await session.call("state_write", toWrite(body)) };
    },
  ),

  sessionEndpoint(
    "GET /agent-state",
    { summary: "The state that the agent's sessions share", ...reading },
    async ({ session, query }) => toValues(await session.bridges.agentState.read(query.key)),
  ),

  sessionEndpoint(
    "POST /agent-state",
    { summary: "Write a key of the state that the agent's sessions share", ...writing },
    async ({ session, body }) => ({
      ...ACK,
      rev: await session.bridges.agentState.write(toWrite(body)),
    }),
  ),
];

function toWrite({ key, op, value, rev }: z.output<typeof StateWrite>) {
  try {
    return { key, rev, json: op === "delete" ? undefined : toStateJson(key, value) };
  } catch (error) {
    throw new PiWebError("VALIDATION_FAILED", messageOf(error), { fields: ["value"] });
  }
}

function toValues(entries: readonly StateEntry[]): z.input<typeof StateValues> {
  const describe = ({ rev, json }: StateEntry) =>
    json === undefined ? { rev, deleted: true as const } : { rev, value: JSON.parse(json) };
  return {
    entries: Object.fromEntries(
      entries.filter(({ key }) => key !== FLOOR_KEY).map((entry) => [entry.key, describe(entry)]),
    ),
  };
}
