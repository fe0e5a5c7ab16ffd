import { expect, test } from "vitest";
import { WebSocket } from "ws";
import { agentWith, refusal, serve, serveForAll, TOKEN } from "../support/index.ts";

const AGENT = {
  "index.ts": agentWith({ ping: "() => 1", env: "() => JSON.stringify(process.env)" }),
  ".env": `PI_WEB_TOKEN=${TOKEN}`,
};
const shared = serveForAll(AGENT);
const anonymous = async (path, headers, host = shared.host) => (await host.get(path, { token: false, headers })).status;

test("every endpoint but health, webhook calls and agent routes needs the token", async () => {
  const { paths } = (await shared.host.get("/api/openapi.json")).body;
  const open = [];
  for (const [path, methods] of Object.entries(paths)) {
    for (const method of Object.keys(methods)) {
      const response = await shared.host.request(
        method,
        path.replace("{id}", shared.session.id).replace("{name}", "ping"),
        { token: false },
      );
      if (response.status !== 401) open.push(`${method} ${path}`);
    }
  }
  expect(open.filter((route) => !route.includes("agent-routes"))).toEqual([
    "post /api/webhooks/{webhookId}/fire",
    "get /api/health",
  ]);
});

test("the token goes in either header, and nowhere else", async () => {
  expect(await anonymous("/api/sessions", { authorization: `bearer ${TOKEN}` })).toBe(200);
  expect(await anonymous("/api/sessions", { "x-api-key": TOKEN })).toBe(200);
  expect(await anonymous("/api/sessions", { authorization: `Bearer ${TOKEN}x` })).toBe(401);
  expect(await anonymous(`/api/sessions?token=${TOKEN}`)).toBe(401);
});

test("the printed link trades the token for a cookie, which only our own pages can use", async () => {
  const [, link] = await shared.host.printed(/Link +http:\/\/[^/]+(\S+)/);
  const { status, headers } = await shared.host.get(link, { token: false });
  expect([status, headers.location]).toEqual([303, "/"]);
  expect(headers["set-cookie"][0]).toContain("HttpOnly");
  expect(headers["set-cookie"][0]).not.toContain(TOKEN);
  const [cookie] = headers["set-cookie"][0].split(";");
  expect(await anonymous("/api/sessions", { cookie, "sec-fetch-site": "same-origin" })).toBe(200);
  expect(await anonymous("/api/sessions", { cookie, "sec-fetch-site": "same-site" })).toBe(401);
  expect(await anonymous("/api/sessions", { cookie: `${cookie}x` })).toBe(401);
  expect((await shared.host.get("/?token=wrong", { token: false })).headers["set-cookie"]).toBeUndefined();
});

test.each([
  { host: "evil.example" },
  { host: "localhost.evil.example:80" },
  { origin: "https://evil.example" },
  { origin: "null" },
  { origin: "http://127.0.0.1:1" },
])("%o is refused everywhere, with the token too", async (foreign) => {
  const headers = { ...foreign, "content-type": "text/plain" };
  for (const path of [
    "/agent-routes/ping",
    `${shared.session.path}/agent-routes/ping`,
    "/api/sessions",
    "/api/health",
    "/nowhere",
  ]) {
    expect(refusal(await shared.host.post(path, "{}", { headers }))).toBe("403 FORBIDDEN");
  }
});

test("agent routes need no token from a direct client or our own pages only", async () => {
  const { host } = new URL(shared.host.url);
  for (const headers of [
    {},
    { host: host.replace("127.0.0.1", "localhost") },
    { origin: shared.host.url, "sec-fetch-site": "same-origin" },
    { "sec-fetch-site": "none" },
  ]) {
    expect(await anonymous("/agent-routes/ping", headers)).toBe(200);
  }
  for (const headers of [
    { "x-forwarded-for": "127.0.0.2" },
    { forwarded: "for=a" },
    { via: "1.1 proxy" },
    { "sec-fetch-site": "cross-site" },
    { referer: "https://evil.example/" },
  ]) {
    expect(await anonymous("/agent-routes/ping", headers)).toBe(401);
  }
});

test.each([[["--require-token"]], [["--allow-host", "agent.example"]], [["--host", "0.0.0.0"]]])(
  "%j ends that exception",
  async (args) => {
    const { host } = await serve(AGENT, { args });
    expect(await anonymous("/agent-routes/ping", {}, host)).toBe(401);
    await host.printed(/curl .*ping -H "Authorization: Bearer \$\(pi-web token\)"/);
    const proxied = await host.get("/agent-routes/ping", {
      headers: { host: "agent.example", origin: "https://agent.example" },
    });
    expect(proxied.status).toBe(args[0] === "--allow-host" ? 200 : 403);
  },
);

test("runners never get the token", async () => {
  const session = await shared.host.create({ env: { PI_WEB_TOKEN: TOKEN } });
  expect(await session.route("env")).not.toContain(TOKEN);
});

test("the stream's WebSocket has the same guards, and an offer of HTTP/2 is an ordinary request", async () => {
  const statusOf = (headers) =>
    new Promise((resolve) => {
      const socket = new WebSocket(`${shared.host.url}${shared.session.path}/stream`, { headers });
      socket.on("unexpected-response", (_, { statusCode }) => resolve(statusCode));
      socket.on("message", (data) => resolve(socket.close() ?? String(data).split("\n")[0]));
    });
  const signed = { "x-api-key": TOKEN };
  const statuses = await Promise.all([{}, { ...signed, origin: "https://evil.example" }, signed].map(statusOf));
  expect(statuses).toEqual([401, 403, "event: control"]);
  expect(await anonymous("/agent-routes/ping", { connection: "upgrade", upgrade: "h2c" })).toBe(200);
});
