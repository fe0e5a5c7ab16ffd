import { agentWith } from "../test/support/files.ts";
import { requestsPerSecond } from "./load.mjs";
import { medians, middleOfThree, serve, settle } from "./tools.mjs";

/** The same handler behind a route and behind `node:http`. */
async function againstBareHandler(machine, handler, { top = "", atLeast, ...load } = {}) {
  const host = await serve(machine, machine.write(agentWith({ test: handler }, { top })));
  const bare = machine.run([
    process.execPath,
    "-e",
    `${top}
    const handler = ${handler};
    const server = require("node:http").createServer((request, response) => {
      const answer = (body) => response.setHeader("content-type", "application/json").end(JSON.stringify(handler({ body })));
      if (request.method === "GET") return answer();
      const parts = [];
      request.on("data", (part) => parts.push(part)).on("end", () => answer(JSON.parse(Buffer.concat(parts))));
    }).listen(0, "127.0.0.1", () => console.log("http://127.0.0.1:" + server.address().port + "/"));`,
  ]);
  const [bareUrl] = await bare.printed(/http:.*\//);
  await settle();
  const [baseline, value] = await medians(
    3,
    () => requestsPerSecond(bareUrl, load),
    () => requestsPerSecond(`${host.url}${host.session.path}/agent-routes/test`, load),
  );
  return { value, unit: "/s", baseline, against: "bare handler", atLeast };
}

const rows = (count) => `Array.from({ length: ${count} }, (_, id) => ({ id, name: "row " + id, tags: ["a", "b"] }))`;

export const routeMeasures = {
  "Route calls, 32 connections": middleOfThree((machine) =>
    againstBareHandler(machine, "() => ({ pong: true })", { atLeast: 0.5 }),
  ),
  "Route calls with a 2 KB body, 32 connections": (machine) =>
    againstBareHandler(machine, "({ body }) => body", {
      body: JSON.stringify(Array.from({ length: 50 }, (_, id) => ({ id, name: `row ${id}`, tags: ["a", "b"] }))),
    }),
  "Route calls with a 10 MB reply, 1 connection": (machine) =>
    againstBareHandler(machine, "() => rows", { top: `const rows = ${rows(200_000)};`, connections: 1 }),
};
