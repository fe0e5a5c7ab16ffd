import * as z from "zod";
import { completeMention, completeSlash } from "../host/completions.ts";
import { CompletionQuery, Completions } from "../protocol/http.ts";
import { sessionEndpoint } from "./endpoint.ts";

const TRIGGERS = [
  { trigger: "@", extract: "wordTail", complete: completeMention },
  { trigger: "/", extract: "lineStart", complete: completeSlash },
];

export const completionEndpoints = [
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
      const items = (await TRIGGERS.find(({ trigger }) => trigger === query.trigger)?.complete(session, query.q)) ?? [];
      const groups = [...Map.groupBy(items, ({ kind }) => kind)].map(([kind, { length }]) => ({ kind, count: length }));
      return { items, groups };
    },
  ),
];
