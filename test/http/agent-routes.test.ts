import { expect, test } from "vitest";
import { agentWith, refusal, serve, serveForAll, until } from "../support/index.ts";

const AGENT = agentWith({
  echo: "(request) => request",
  nothing: "() => {}",
  throws: '() => { throw new Error("it broke"); }',
  "throws-text": '() => { throw "just text"; }',
  circle: "() => { const a = {}; a.a = a; return a; }",
  map: "() => new Map([[1, 2]])",
  hang: '() => new Promise(() => console.log("hanging"))',
}).replace(
  "routes: [",
  'routes: [{ name: "read", description: "Reads", handler: () => 1 }, { name: "write", methods: ["POST", "POST"], handler: () => 1 }, ',
);
const shared = serveForAll(AGENT);
const call = (method, name, body, headers) =>
  shared.host.request(method, `${shared.session.path}/agent-routes/${name}`, { body, headers });

test("routes are listed with their methods", async () => {
  expect((await shared.session.get("/agent-routes")).body.routes.slice(0, 2)).toEqual([
    { name: "read", methods: ["GET"], description: "Reads" },
    { name: "write", methods: ["POST"] },
  ]);
});

test("a handler gets the name, method, query and body, and its result is the whole response", async () => {
  expect((await call("GET", "echo?a=1&a=2&b=x+y%26&__proto__=p&c")).text).toBe(
    '{"name":"echo","method":"GET","query":{"a":"2","b":"x y&","__proto__":"p","c":""}}',
  );
  expect((await call("POST", "echo")).body).toEqual({ name: "echo", method: "POST", query: {} });
  expect((await call("POST", "echo", "null")).body).toHaveProperty("body", null);
  expect(
    (await call("POST", "echo", '\uFEFF{\r\n"a": "é"\r\n}\r\n', { "content-type": "text/plain" })).body.body,
  ).toEqual({ a: "é" });
  expect((await call("GET", "nothing")).text).toBe("null");
  expect(await shared.session.history()).toEqual([]);
});

test.each([
  ["GET", "missing", undefined, "404 ROUTE_NOT_FOUND", "It has: read, write"],
  ["POST", "Bad%20Name", "{", "404 ROUTE_NOT_FOUND", "Bad Name"],
  ["POST", "read", "{", "405 METHOD_NOT_ALLOWED", "GET only"],
  ["GET", "write", undefined, "405 METHOD_NOT_ALLOWED", "POST only"],
  ["PUT", "echo", undefined, "405 METHOD_NOT_ALLOWED", "GET and POST"],
  ["POST", "echo", "x".repeat(1024 * 1024 + 1), "413 PAYLOAD_TOO_LARGE", "1 MiB"],
  ["POST", "echo", "{a:1}", "400 INVALID_BODY", "not JSON"],
  ["POST", "echo", Buffer.from('"caf\xe9"', "latin1"), "400 INVALID_BODY", "not UTF-8"],
  ["POST", "echo", "[".repeat(100_000), "400 INVALID_BODY", "200 levels"],
  ["GET", "throws", undefined, "502 ROUTE_HANDLER_ERROR", "it broke"],
  ["GET", "throws-text", undefined, "502 ROUTE_HANDLER_ERROR", "just text"],
  ["GET", "circle", undefined, "502 ROUTE_HANDLER_ERROR", "not JSON"],
  ["GET", "map", undefined, "502 ROUTE_HANDLER_ERROR", "it is a Map"],
])("%s %s is refused with its cause (%#)", async (method, name, body, expected, cause) => {
  const response = await call(method, name, body);
  expect([refusal(response), response.body.error.message]).toEqual([expected, expect.stringContaining(cause)]);
});

test("a body at the limit is taken, and one past it is refused when its length was not declared", async () => {
  const body = (bytes) => `"${"x".repeat(bytes - 2)}"`;
  expect((await call("POST", "nothing", body(1024 * 1024))).status).toBe(200);
  expect(refusal(await call("POST", "nothing", body(1024 * 1024 + 1), { "transfer-encoding": "chunked" }))).toBe(
    "413 PAYLOAD_TOO_LARGE",
  );
});

test("a stopped session refuses calls, those in flight too, but the short path resumes or recreates the default one", async () => {
  const { host, session } = await serve(AGENT);
  const inFlight = session.get("/agent-routes/hang");
  await until(() => host.stdout.includes("hanging"));
  await session.stop();
  expect(refusal(await inFlight)).toBe("409 SESSION_STOPPED");
  expect(refusal(await session.get("/agent-routes/read"))).toBe("409 SESSION_STOPPED");
  expect((await host.get("/agent-routes/read")).body).toBe(1);
  expect(await session.route("read")).toBe(1);

  await host.post("/api/sessions/delete", { sessionId: session.id });
  expect(refusal(await session.get("/agent-routes/read"))).toBe("404 SESSION_NOT_FOUND");
  const answers = await Promise.all([host.get("/agent-routes/read"), host.get("/agent-routes/read")]);
  expect(answers.map(({ body }) => body)).toEqual([1, 1]);
  expect((await host.get("/api/sessions")).body.sessions).toHaveLength(1);
});

test("the body limit and timeout are settings, and nonsense in one gives the default", async () => {
  const { host, session } = await serve(AGENT, {
    env: { PI_WEB_AGENT_ROUTE_BODY_LIMIT: "4", PI_WEB_AGENT_ROUTE_TIMEOUT_MS: "-5" },
  });
  expect(refusal(await session.post("/agent-routes/echo", "12345"))).toBe("413 PAYLOAD_TOO_LARGE");
  expect((await session.route("echo", "1234")).body).toBe(1234);
  expect(host.stderr).toContain("PI_WEB_AGENT_ROUTE_TIMEOUT_MS=-5 is not a whole number");
});

test("routes can be turned off", async () => {
  const { host, session } = await serve(AGENT, { env: { PI_WEB_AGENT_ROUTES_DISABLED: "1" } });
  const responses = [
    await session.get("/agent-routes"),
    await session.get("/agent-routes/read"),
    await host.get("/agent-routes/read"),
  ];
  expect(responses.map(refusal)).toEqual(Array(3).fill("404 NOT_FOUND"));
  expect(refusal(await host.get("/api/sessions/nope/agent-routes/read"))).toBe("404 SESSION_NOT_FOUND");
});
