import { agentWith } from "../test/support/files.ts";
import { ok } from "../test/support/host.ts";
import { requestsPerSecond } from "./load.mjs";
import { example, medians, serve, settle, timed } from "./tools.mjs";

const said = (id) => ({ id, role: "user", parts: [{ type: "text", text: "go" }] });

/** Each sends one message to a session and reads its whole reply, as bytes. */
const VIEWS = {
  "Ask and wait": (session) => session.post("/ask", { message: "go" }),
  "AI SDK chat": ({ host, id }, round) => host.post("/api/chat", { id, messages: [said(`m${round}`)] }),
  "OpenAI stream": ({ host, id }) =>
    host.post("/v1/chat/completions", { session_id: id, stream: true, messages: [{ role: "user", content: "go" }] }),
};

async function againstStream(machine, view, count, rounds) {
  const deltas = Array.from({ length: count }, (_, at) => `word${at} `);
  machine.model.respond = () => ({ deltas });
  const host = await serve(machine, example("minimal"));
  const [plain, other] = [await host.create(), await host.create()];
  const stream = await plain.stream();
  await settle();
  const [baseline, value] = await medians(
    rounds,
    () => timed(() => Promise.all([plain.send("go"), stream.turn()])),
    (round) =>
      timed(async () => {
        if (!(await view(other, round)).text.includes(deltas.at(-1))) throw new Error("The reply is not whole");
      }),
  );
  stream.close();
  return { value, unit: "ms", baseline, against: "message and stream", atMost: 1.3 };
}

const ROUTES = `import * as z from "zod";
${agentWith({
  plain: "({ body }) => ({ total: body.items.length })",
  response: "({ body }) => Response.json({ total: body.items.length })",
}).replace(
  "routes: [",
  `routes: [{ name: "typed", body: z.object({ items: z.array(z.object({ id: z.number(), name: z.string() })) }), result: z.object({ total: z.number() }),
    handler: ({ body }) => ({ total: body.items.length }) },`,
)}`;

async function againstPlainRoute(machine, name) {
  const host = await serve(machine, machine.write(ROUTES));
  const body = JSON.stringify({ items: Array.from({ length: 10 }, (_, id) => ({ id, name: `row ${id}` })) });
  await settle();
  const micros = (route) => async () =>
    1e6 / (await requestsPerSecond(`${host.url}/agent-routes/${route}`, { body, ms: 500 }));
  const [baseline, value] = await medians(21, micros("plain"), micros(name));
  return { value, unit: "µs", baseline, against: "plain route", atMost: 1.3 };
}

export const clientMeasures = {
  ...Object.fromEntries(
    Object.entries(VIEWS).flatMap(([name, view]) => [
      [`Client: ${name}, 20 deltas`, (machine) => againstStream(machine, view, 20, 31)],
      [`Client: ${name}, 20,000 deltas`, (machine) => againstStream(machine, view, 20_000, 5)],
    ]),
  ),

  "Client: OpenAI request in a session of its own": async (machine) => {
    const host = await serve(machine, example("minimal"));
    const afterRest = (action) => () => settle().then(() => timed(action));
    const [baseline, value] = await medians(
      7,
      afterRest(async () => (await host.create()).ask("go")),
      afterRest(async () =>
        ok(await host.post("/v1/chat/completions", { messages: [{ role: "user", content: "go" }] })),
      ),
    );
    return { value, unit: "ms", baseline, against: "new session, message and stream", atMost: 1.3 };
  },

  "Client: pi-web run, through a running host": async (machine) => {
    const host = await serve(machine, example("minimal"));
    const afterRest = (action) => () => settle().then(() => timed(action));
    const [baseline, value] = await medians(
      5,
      afterRest(() =>
        Promise.all([
          machine.run([process.execPath, "-e", ""]).exited.then(async () => (await host.create()).ask("go")),
        ]),
      ),
      afterRest(() => machine.piWeb(["run", example("minimal"), "go"]).exited),
    );
    return { value, unit: "ms", baseline, against: "starting Node, then the same by HTTP" };
  },

  "Client: typed route, each call at 32 connections": (machine) => againstPlainRoute(machine, "typed"),
  "Client: route that returns a Response, each call at 32 connections": (machine) =>
    againstPlainRoute(machine, "response"),
};
