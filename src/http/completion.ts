import * as z from "zod";
import type { Session } from "../host/session.ts";
import { commands } from "../protocol/frames.ts";
import { type CompletionItem, CompletionQuery, Completions } from "../protocol/http.ts";
import { sessionEndpoint } from "./endpoint.ts";

const MAX_ITEMS = 30;

const TRIGGERS = [{ trigger: "/", extract: "lineStart", complete: completeSlash }];

export const completionEndpoints = [
  sessionEndpoint(
    "GET /commands",
    {
      summary: "The commands, prompt templates and skills that a message can run",
      response: commands.get_commands.result,
    },
    ({ session }) => session.call("get_commands", {}),
  ),

  sessionEndpoint(
    "GET /completion/triggers",
    {
      summary: "The characters that start a completion",
      response: z.object({ triggers: z.array(z.object({ trigger: z.string(), extract: z.string() })) }),
    },
    () => ({ triggers: TRIGGERS.map(({ trigger, extract }) => ({ trigger, extract })) }),
  ),

  sessionEndpoint(
    "GET /completion",
    { summary: "Suggestions for what follows a trigger", query: CompletionQuery, response: Completions },
    async ({ session, query }) => {
      const found = await TRIGGERS.find(({ trigger }) => trigger === query.trigger)?.complete(session, query.q);
      const items = found?.slice(0, MAX_ITEMS) ?? [];
      const groups = [...Map.groupBy(items, ({ kind }) => kind)].map(([kind, { length }]) => ({ kind, count: length }));
      return { items, groups };
    },
  ),
];

async function completeSlash(session: Session, typed: string): Promise<CompletionItem[]> {
  const declared = await session.lifecycle.use(() => session.agent.slashCompletions);
  const prefix = typed.replace(/^\//, "").toLowerCase();
  return declared
    .filter(({ name }) => name.toLowerCase().startsWith(prefix))
    .map(({ name, description, insertText = `/${name} ` }) => ({
      providerId: "agent-slash",
      kind: "agent-slash",
      id: name,
      label: `/${name}`,
      detail: description,
      insertText,
    }));
}
