import { once } from "node:events";
import { get } from "node:http";
import { text } from "node:stream/consumers";
import { Validator } from "@seriousme/openapi-schema-validator";
import { describe, expect, test } from "vitest";
import {
  ok,
  openFiles,
  refusal,
  SKIP_POSTGRES,
  serve,
  serveForAll,
  serveThroughPeerForAll,
  TOKEN,
  until,
} from "../support/index.ts";

const AGENT = `import * as z from "zod";
import { defineAgent, defineRoute } from "pi-web-runner/kit";
const seen = { aborts: [], pulled: 0, cancelled: 0 };
const Tree = z.object({ name: z.string(), get children() { return z.array(Tree).optional(); } });
const endless = (type) => () => new Response(
  new ReadableStream({ pull(stream) { seen.pulled++; stream.enqueue(new Uint8Array(65536)); }, cancel() { seen.cancelled++; } }),
  { headers: { "content-type": type } });
export default defineAgent({ noTools: "all", routes: [
  defineRoute({
    name: "order", description: "Place an order",
    query: z.object({ count: z.coerce.number().int().default(1) }),
    body: z.object({ item: z.string().min(1), tree: Tree.optional() }),
    result: z.object({ total: z.number() }),
    handler: ({ query, body }) => ({ total: body.item === "wrong" ? "x" : query.count * 2, secret: "not in the schema" }),
  }),
  { name: "whole", methods: ["GET", "POST"], handler: (request) => request },
  { name: "headers", handler: ({ headers }) => headers },
  { name: "seen", handler: () => seen },
  { name: "wait", handler: ({ signal }) => new Promise(() => { seen.aborts.push("waiting"); signal.onabort = () => seen.aborts.push(signal.reason.message); }) },
  { name: "never", handler: () => new Promise(() => {}) },
  { name: "tell", handler: ({ prompt }) => prompt("From a route") },
  { name: "emit", handler: ({ publish }) => publish({ type: "route:called" }) },
  { name: "page", handler: ({ query }) => new Response("<b>" + query.name, { status: 418, headers: { "content-type": "text/html", "set-cookie": "a=b", "x-own": "1" } }) },
  { name: "numbers", handler: () => Array.from({ length: 1.5e6 }, (_, at) => at) },
  { name: "nothing", handler: () => new Response(null, { status: 204 }) },
  { name: "broken", handler: () => new Response(new ReadableStream({ start(stream) { stream.enqueue("half"); }, async pull() { await new Promise((done) => setTimeout(done, 20)); throw new Error("disk gone"); } })) },
  { name: "unfit", handler: () => new Response(new ReadableStream({ cancel() { seen.unfit = "cancelled"; } }), { headers: { "x-own": "a\\x01" } }) },
  { name: "download", handler: endless("application/octet-stream") },
  { name: "ticker", handler: endless("text/event-stream") },
] });`;

function call(host, name) {
  return get(`${host.url}/agent-routes/${name}`, { agent: false, headers: { "x-api-key": TOKEN } }).on(
    "error",
    () => {},
  );
}

async function open(host, name) {
  const [response] = await once(call(host, name), "response");
  return response.on("error", () => {});
}

const WAYS = { "on one host": serveForAll, ...(!SKIP_POSTGRES && { "through another host": serveThroughPeerForAll }) };

describe.each(Object.keys(WAYS))("routes %s", (way) => {
  const it = WAYS[way](AGENT, { env: { PI_WEB_AGENT_ROUTE_TIMEOUT_MS: "5000" } });

  test("schemas parse the input, refuse bad input by field, and hold the result to its word", async () => {
    const { session } = it;
    expect(await session.route("order?count=3", { item: "tea" })).toEqual({ total: 6 });
    const refused = async (path, body) => (await session.post(`/agent-routes/${path}`, body)).body.error;
    expect(await refused("order?count=x", { item: "tea" })).toMatchObject({
      code: "VALIDATION_FAILED",
      fields: ["query.count"],
    });
    expect((await refused("order", { item: "", tree: { children: [{}] } })).fields).toEqual([
      "body.item",
      "body.tree.name",
      "body.tree.children.0.name",
    ]);
    expect(await refused("order", { item: "wrong" })).toMatchObject({
      code: "ROUTE_HANDLER_ERROR",
      message: expect.stringContaining("result.total"),
    });
    expect(await session.get("/agent-routes/order")).toMatchObject({ status: 405, headers: { allow: "POST" } });
    expect(refusal(await session.post("/agent-routes/order", "{"))).toBe("400 INVALID_BODY");
    const unmeasured = { headers: { "transfer-encoding": "chunked" } };
    expect(refusal(await session.post("/agent-routes/order", " ".repeat(2 ** 20 + 1), unmeasured))).toBe(
      "413 PAYLOAD_TOO_LARGE",
    );
  });

  test("calls made at once each get their own answer, small or large, beside one that never ends", async () => {
    const slow = call(it.host, "never");
    const bodies = Array.from({ length: 60 }, (_, at) => `${at}\n\u2028é`.repeat(at % 10 ? 1 : 60_000));
    const answers = await Promise.all(bodies.map((text) => it.session.route("whole", [text])));
    expect(answers.filter(({ body: [text] }, at) => text !== bodies[at])).toEqual([]);
    slow.destroy();
  });

  test("a long result reaches readers who pause whole, and its file is closed whether or not they stay", async () => {
    const leaver = await open(it.host, "numbers");
    const readers = [await open(it.host, "numbers"), await open(it.host, "numbers")];
    await once(leaver, "readable");
    leaver.destroy();
    const expected = JSON.stringify(Array.from({ length: 1.5e6 }, (_, at) => at));
    for (const reader of readers) expect((await text(reader)) === expected).toBe(true);
    await until(() => openFiles(it.owner ?? it.host).every((path) => !path.includes("incoming")));
  });

  test("only a host may pass calls on", async () => {
    const calls = [{ id: "1", call: { name: "seen", method: "GET", query: {} } }];
    expect(refusal(await it.host.post("/api/peer/route-calls", calls))).toBe("404 NOT_FOUND");
  });

  test("the OpenAPI document is valid, and has the agent's routes", async () => {
    const document = (await it.host.get("/api/openapi.json")).body;
    const validator = new Validator();
    expect(await validator.validate(structuredClone(document))).toEqual({ valid: true });
    const { summary, parameters, requestBody, responses } = validator.resolveRefs().paths["/agent-routes/order"].post;
    expect([summary, parameters[0].name]).toEqual(["Place an order", "count"]);
    expect(requestBody.content["application/json"].schema.properties.tree.required).toEqual(["name"]);
    expect(responses[200].content["application/json"].schema.required).toEqual(["total"]);
    const ids = Object.values(document.paths).flatMap((methods) =>
      Object.values(methods).map(({ operationId }) => operationId),
    );
    expect(new Set(ids).size).toBe(ids.length);
  });

  test("a handler gets headers without credentials, and its request still reads as plain data", async () => {
    const headers = { "X-Trace": "7", cookie: "a=b", "x-api-key": TOKEN };
    const { body, text } = await it.session.get("/agent-routes/headers", { headers });
    expect(body["x-trace"]).toBe("7");
    expect(text).not.toMatch(/test-token|a=b/);
    expect(await it.session.route("whole?a=1", [2])).toEqual({
      name: "whole",
      method: "POST",
      query: { a: "1" },
      body: [2],
    });
  });

  test("the signal fires when the caller leaves, and when the time is up", async () => {
    const aborts = async () => (await it.session.route("seen")).aborts;
    const request = call(it.host, "wait");
    await expect.poll(aborts).toEqual(["waiting"]);
    request.destroy();
    await expect.poll(aborts).toEqual(["waiting", "The caller has gone."]);
    expect(refusal(await it.session.get("/agent-routes/wait"))).toBe("504 ROUTE_TIMEOUT");
    expect((await aborts())[3]).toMatch("5000 ms are up");
  });

  test("a handler prompts and publishes only for a caller with a token", async () => {
    const { host, session } = it;
    for (const name of ["tell", "emit"])
      expect(refusal(await host.get(`/agent-routes/${name}`, { token: false }))).toBe("401 UNAUTHORIZED");
    expect((await host.get("/api/events")).body.events).toEqual([]);
    expect((await session.route("emit")).created).toBe(true);
    const { messageId } = await session.route("tell");
    await expect
      .poll(() => session.messages(), { timeout: 20_000 })
      .toMatchObject([{ messageId }, { role: "assistant" }]);
  });

  test("what a handler publishes has the name of the caller's token", async () => {
    const { token } = ok(await it.host.post("/api/tokens", { name: "ana" }));
    ok(await it.host.get("/agent-routes/emit", { token: false, headers: { "x-api-key": token } }));
    expect((await it.host.get("/api/events")).body.events[0].source.name).toBe("ana");
  });

  test("a token in an address does not reach a handler, unless it is the route's own", async () => {
    const { session, host } = it;
    expect((await session.route(`whole?token=${TOKEN}&a=1`)).query).toEqual({ a: "1" });
    expect((await session.route("whole?token=mine")).query).toEqual({ token: "mine" });
    const refererSeen = async (token) =>
      ok(await session.get("/agent-routes/headers", { headers: { referer: `${host.url}/?token=${token}` } })).referer;
    expect([await refererSeen(TOKEN), await refererSeen("mine")]).toEqual([undefined, `${host.url}/?token=mine`]);
  });

  test("a Response with a header that HTTP cannot carry is the handler's error", async () => {
    expect(refusal(await it.session.get("/agent-routes/unfit"))).toBe("502 ROUTE_HANDLER_ERROR");
    expect((await it.session.route("seen")).unfit).toBe("cancelled");
  });

  test("a Response keeps its status and type, and gets none of the app's rights", async () => {
    const { status, headers, text } = await it.session.get("/agent-routes/page?name=Zo%C3%AB");
    expect([status, text, headers["content-type"], headers["x-own"], headers["set-cookie"]]).toEqual([
      418,
      "<b>Zoë",
      "text/html",
      "1",
      undefined,
    ]);
    expect(headers["content-security-policy"]).toMatch(/^sandbox (?!.*same-origin)/);
    expect((await it.session.get("/agent-routes/nothing")).status).toBe(204);
    await expect(it.session.get("/agent-routes/broken")).rejects.toThrow("aborted");
  });

  test("a body is made only as fast as it is read, and is cancelled with its reader", async () => {
    const response = await open(it.host, "download");
    const seen = () => it.session.route("seen");
    let last;
    await until(async () => {
      const before = last;
      for (let n = 0; n < 20; n++) last = (await seen()).pulled;
      return last === before;
    });
    expect(last).toBeLessThan(1500);
    response.destroy();
    await until(async () => (await seen()).cancelled === 1);
  });
});

test("a reload waits for a download, and ends a stream of events", async () => {
  const { host, session } = await serve(AGENT);
  const [ticker, download] = [await open(host, "ticker"), await open(host, "download")];
  expect(ok(await session.post("/reload")).phase).toBe("waiting");
  download.destroy();
  await new Promise((resolve) => ticker.resume().on("close", resolve));
  expect((await session.route("seen")).pulled).toBe(0);
});

test("a handler's prompt is refused as any message is, when the queue is full and during the drain", async () => {
  const { host, session, model } = await serve(AGENT, { env: { PI_WEB_DRAIN_MS: "60000" } });
  model.script.push({ deltas: ["Slow"], hold: new Promise(() => {}) });
  const tell = () => session.get("/agent-routes/tell");
  ok(await tell());
  await until(() => model.requests.length === 1);
  let last = await tell();
  while (last.status === 200) last = await tell();
  expect(refusal(last)).toBe("429 TOO_MANY_REQUESTS");
  host.child.kill("SIGTERM");
  await host.printed(/Waiting up to/);
  expect(refusal(await tell())).toBe("503 SHUTTING_DOWN");
  await host.stop("SIGKILL");
});

test("a schema that is not one fails the load", async () => {
  const { machine, session } = await serve("export default {};");
  machine.write('export default { routes: [{ name: "a", body: { type: "object" }, handler() {} }] };');
  expect((await session.post("/reload")).body.error.message).toMatch("routes[0].body must be a Standard Schema");
});
