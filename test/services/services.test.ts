import { existsSync, readFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import {
  addRoute,
  callPanel,
  descendants,
  newMachine,
  notesOf,
  ok,
  publish,
  refusal,
  running,
  runTool,
  serve,
  serveForAll,
  serviceFiles,
  serviceWith,
  until,
  untilService,
  untilTrigger,
  writeFiles,
} from "../support/index.ts";

const AGENT = `import { sendServiceMessage } from "@pizzapi/extension-sdk";
let api; const heard = [];
export default {
  extensions: [(pi) => { api = pi; pi.events.on("pizzapi:service_message:received", (message) => heard.push(message)); }],
  routes: [
    { name: "send", methods: ["POST"], handler: ({ body }) => sendServiceMessage(body.viaBus ? api.events : api, body.to, "hello", body.payload) },
    { name: "heard", handler: () => heard },
  ],
};`;

const SHOP = `import { serve } from "bun";
import library from "library";
${serviceWith(
  "shop",
  `const server = Bun.serve({ port: 0, async fetch(request) {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname === "/about") return Response.json({ port: server.port, key: process.env.PIZZAPI_API_KEY, token: process.env.PI_WEB_TOKEN, library, isSame: serve === Bun.serve });
    if (pathname === "/echo") return Response.json({ method: request.method, headers: Object.fromEntries(request.headers), body: await request.text() },
      { headers: { "Set-Cookie": "a=b", "Content-Security-Policy": "default-src *", "Clear-Site-Data": '"cookies"' } });
    if (pathname === "/file") return new Response(Bun.file("x"));
    if (pathname === "/moved") return new Response(null, { status: 302, headers: { location: "/about" } });
    if (pathname.startsWith("/item/a")) return Response.json({ title: decodeURIComponent(pathname) + " " + searchParams, href: searchParams.get("to"), subtitle: "Sub" });
    return new Response("<p>The page</p>");
  } });
  options.announcePanel(server.port);
  socket.on("service_message", (message) => { note(message); socket.emit("service_message", { type: "got", sessionId: message.sessionId, serviceId: "forged" }); });
  socket.on("service_message", async () => { throw new Error("a careless listener"); });`,
  "handleSessionEnded: (id) => note({ ended: id })",
)}`;

const TRIGGERS = [
  {
    type: "shop:order",
    label: "Order",
    params: [
      { name: "shop", label: "Shop", type: "number", required: true },
      { name: "size", label: "Size", enum: ["s", "m", "l"], multiselect: true },
      { name: "tags", label: "Tag" },
      { name: "noteContains", label: "Note" },
      { name: "paid", label: "Paid", type: "boolean", default: true },
      { name: "extra", label: "Extra", type: "json" },
    ],
  },
  { type: "Not A Type", label: "Bad" },
];

describe("services in the agent's folder", () => {
  const it = serveForAll({
    "index.ts": AGENT,
    ...serviceFiles("shop", SHOP, {
      panel: { requires: ["HOME"] },
      triggers: [{ type: "shop:inline", label: "Outranked" }],
      sigils: [{ type: "item", label: "Item", resolve: "/item/{id}", aliases: ["sku"] }],
      sessionModes: [{ id: "work", label: "Work", workspace: "~/Desk", ui: { accent: "#7c3aed" } }],
    }),
    ".pizzapi/services/shop/triggers.json": `\uFEFF${JSON.stringify({ triggers: TRIGGERS }, null, 2).replaceAll("\n", "\r\n")}`,
    "node_modules/library/index.js": "module.exports = typeof Bun;",
    ...serviceFiles(
      "feed",
      serviceWith(
        "feed",
        'socket.on("service_message", note);',
        "reconcileSubscriptions(list, options) { note([options, list]); return { applied: list.length }; }",
      ),
      {
        entry: "@PROJECT_DIR@/.pizzapi/services/feed/index.ts",
        panel: {},
        modes: ["work"],
        triggers: [{ type: "feed:item", label: "Item", params: [{ name: "url", label: "URL" }] }],
      },
    ),
    ".pizzapi/services/feed/panel/index.html": "<p>Static</p>",
    ".pizzapi/services/single.mjs": 'export default class { id = "lone"; init() {} dispose() {} }',
    ".pizzapi/services/single.test.ts": 'throw new Error("not a service");',
  });
  const about = async () => JSON.parse((await callPanel(it.session, "shop", "/about")).text);

  test("each runs in a process of its own, with its split files read and bad entries reported", async () => {
    const services = await Promise.all(["shop", "feed", "lone"].map((id) => untilService(it.host, id)));
    expect(new Set(services.map(({ pid }) => pid)).size).toBe(3);
    expect((await it.host.get("/api/services")).body.services).toHaveLength(3);
    expect(services[0].triggers.map(({ type }) => type)).toEqual(["shop:order"]);
    expect(it.host.output).toMatch(/Left out: triggers\.1\.type: .*triggers\.json/);
    expect((await runTool(it.session, "list_available_triggers")).triggers.at(-1).type).toBe("shop:order");
  });

  test("a message reaches only its service, whose answer reaches only that session", async () => {
    const other = await it.host.create();
    const stream = await it.session.stream();
    await it.session.route("send", { to: "shop", payload: { n: 1, sessionId: "forged" } });
    await it.session.route("send", { to: "shop", payload: "text", viaBus: true });
    await it.session.route("send", { to: "nobody" });
    await expect.poll(() => it.session.route("heard")).toHaveLength(2);
    const [first, second] = await notesOf(it.host, "shop");
    const sessionId = it.session.id;
    expect(first).toEqual({
      serviceId: "shop",
      type: "hello",
      id: first.id,
      sessionId,
      payload: { n: 1, id: first.id, sessionId },
    });
    expect(second.payload).toEqual({ id: second.id, sessionId });
    expect((await stream.control("service-message")).message).toEqual({ serviceId: "shop", type: "got", sessionId });
    expect(await other.route("heard")).toEqual([]);
    expect(JSON.stringify(await notesOf(it.host, "feed"))).not.toContain("hello");
    expect(await it.session.log()).toContain('There is no service "nobody"');
    await it.host.printed(/a careless listener \(.*shop\/index\.ts:\d+\)/);
    await other.stop();
    await expect.poll(() => notesOf(it.host, "shop")).toContainEqual({ ended: other.id });
    stream.close();
  });

  test("a panel is proxied in a sandbox, with none of the user's credentials either way", async () => {
    const { host, session, machine } = it;
    const [{ url }] = (await session.get("/services")).body.panels;
    const { runnerId } = (await host.get("/api/host")).body;
    expect(Object.fromEntries(new URL(url, host.url).searchParams)).toEqual({
      runnerId,
      sessionId: session.id,
      projectDir: machine.agentDir,
      home: machine.home,
    });
    expect((await host.get(url, { token: false })).text).toBe("<p>The page</p>");
    expect(refusal(await host.get(url.replace("/shop/", "/feed/")))).toBe("401 INVALID_SIGNATURE");

    const headers = { cookie: "mine=1", authorization: "Bearer test-token", "x-own": "kept" };
    const echo = await callPanel(session, "shop", "/echo", { method: "PUT", headers, body: "é" });
    expect(JSON.parse(echo.text)).toMatchObject({ method: "PUT", body: "é", headers: { "x-own": "kept" } });
    expect(echo.text).not.toMatch(/mine=1|test-token/);
    expect(echo.headers["content-security-policy"]).toMatch(/^sandbox (?!.*same-origin)/);
    expect(Object.keys(echo.headers).filter((name) => /cookie|clear-site/.test(name))).toEqual([]);
    expect((await callPanel(session, "shop", "/moved")).headers.location).toMatch(
      /^\/service-panels\/shop\/[^/]+\/about$/,
    );
  });

  test("Bun.serve refuses other sites, libraries see no Bun, and the rest of Bun says that it is missing", async () => {
    const { port, ...rest } = await about();
    expect(rest).toEqual({ key: expect.stringMatching(/^svc_/), library: "undefined", isSame: true });
    const status = (headers) =>
      new Promise((resolve) =>
        get({ host: "127.0.0.1", port, headers, agent: false }, (response) => resolve(response.resume().statusCode)),
      );
    const sent = [{}, { origin: "https://evil.example" }, { host: "evil.example" }, { "sec-fetch-site": "cross-site" }];
    expect(await Promise.all(sent.map(status))).toEqual([200, 403, 403, 403]);
    expect((await callPanel(it.session, "shop", "/file")).status).toBe(500);
    await it.host.printed(/Bun\.file is not available: services run on Node.*shop\/index\.ts:\d+/);
  });

  test("its key publishes its own events and spawns sessions, and does nothing else", async () => {
    const { host, session } = it;
    const as = { token: false, headers: { "x-api-key": (await about()).key } };
    const { eventId } = ok(
      await host.post("/api/events", { type: "shop:anything", source: { kind: "api", id: "boss" } }, as),
    );
    expect((await host.get("/api/events")).body.events[0]).toMatchObject({
      eventId,
      source: { kind: "service", id: "shop" },
    });
    const spawn = async (options) =>
      ok(await host.post("/api/runners/spawn", { prompt: "Hello", idempotencyKey: "k" }, options)).sessionId;
    expect(await spawn(as)).not.toBe(await spawn());
    for (const type of ["feed:item", "webhook:github"])
      expect((await host.post("/api/events", { type }, as)).body.error.fields).toEqual(["type"]);
    for (const path of [
      `${session.path}/messages`,
      `${session.path}/deliveries`,
      "/api/events",
      "/api/sessions",
      "/api/webhooks",
    ])
      expect(refusal(await host.get(path, as))).toBe("401 UNAUTHORIZED");
    expect(refusal(await host.post("/api/routes", {}, as))).toBe("401 UNAUTHORIZED");
    await host.printed(/shop host POST \/api\/events was refused: The service shop may publish only/);
  });

  test("declared params are checked on subscribing, and filter", async () => {
    const { host } = it;
    const session = await host.create();
    await session.stop();
    const subscribe = (params) =>
      host.post("/api/routes", { eventType: "shop:order", target: { kind: "session", sessionId: session.id }, params });
    for (const [field, params] of [
      ["shop", {}],
      ["shop", { shop: "x" }],
      ["size", { shop: 1, size: "s,m" }],
      ["paid", { shop: 1, paid: 1 }],
      ["colour", { shop: 1, colour: 1 }],
    ])
      expect((await subscribe(params)).body.error.fields).toEqual([`params.${field}`]);
    const { route } = ok(
      await subscribe({ shop: "7", size: ["s", "m"], tags: "gift", noteContains: "fragile", extra: { a: [1] } }),
    );
    expect(route.params).toMatchObject({ shop: 7, paid: true, extra: { a: [1] } });
    const match = { shop: 7, size: "m", tags: ["rush", "gift"], note: "Very fragile!", paid: true };
    const changes = [{}, { shop: 8 }, { size: "l" }, { tags: ["rush"] }, { note: "Sturdy" }, { paid: false }];
    const counts = await Promise.all(
      changes.map(async (change) => (await publish(host, "shop:order", { ...match, ...change })).deliveries.length),
    );
    expect(counts).toEqual([1, 0, 0, 0, 0, 0]);
  });

  test("a service that reconciles gets its subscriptions, whose params then filter nothing", async () => {
    const { host, session } = it;
    const { pid } = await untilService(host, "feed");
    const { routeId } = await addRoute(host, "feed:item", session, { params: { url: "a" } });
    await publish(host, "feed:item", { url: "other" });
    await untilTrigger(session, "feed:item");
    const change = async (body) => ok(await host.request("PUT", `/api/routes/${routeId}`, { body }));
    await change({ params: { url: "b" } });
    await expect.poll(() => notesOf(host, "feed")).toHaveLength(3);
    process.kill(pid, "SIGKILL");
    await untilService(host, "feed", (service) => service.pid && service.pid !== pid);
    await change({ disabled: true });
    const seen = async () =>
      (await notesOf(host, "feed")).map(([{ mode, action = mode }, list]) =>
        [action, ...list.map(({ params }) => params.url)].join(" "),
      );
    await expect.poll(seen).toEqual(["snapshot", "subscribe a", "update b", "snapshot b", "unsubscribe b"]);
    expect((await notesOf(host, "feed"))[1][1]).toMatchObject([
      { subscriptionId: routeId, sessionId: session.id, triggerType: "feed:item" },
    ]);
  });

  test("sigils are listed, resolve through aliases, and are plain text in an export", async () => {
    const { host } = it;
    const resolve = async (body) => ok(await host.post("/api/sigils/resolve", body)).sigil;
    expect(
      await resolve({ type: "SKU", id: "a/b?c", params: { to: "https://example.com/", label: "x" } }),
    ).toMatchObject({
      title: "/item/a/b?c to=https%3A%2F%2Fexample.com%2F",
      url: "https://example.com/",
      description: "Sub",
    });
    expect((await resolve({ type: "item", id: "a", params: { to: "javascript:alert(1)" } })).url).toBeUndefined();
    for (const sigil of [
      { type: "item", id: "zzz" },
      { type: "item", id: ".." },
      { type: "other", id: "a" },
    ])
      expect(await resolve(sigil)).toBeUndefined();
    const session = await host.create();
    expect((await runTool(session, "list_available_sigils")).sigils[0]).toEqual({
      type: "item",
      label: "Item",
      aliases: ["sku"],
      serviceId: "shop",
    });
    await session.ask("[[item:a1]] `[[item:a1]]` [[item:zzz]]");
    expect((await session.get("/export")).text).toContain("/item/a1  `[[item:a1]]` [[item:zzz]]");
  });

  test("a mode claims the sessions in its workspace, which alone see its services", async () => {
    const { host, machine } = it;
    const session = await host.create({ mode: "work" });
    expect((await session.detail()).cwd).toBe(join(machine.home, "Desk"));
    expect((await session.get("/services")).body).toMatchObject({
      mode: { id: "work", ui: { accent: "#7c3aed" } },
      panels: [{ serviceId: "feed" }, { serviceId: "shop" }],
    });
    expect((await callPanel(session, "feed", "/")).text).toBe("<p>Static</p>");
    expect((await it.session.get("/services")).body.mode).toBeUndefined();
    const sees = async (one) => (await one.get("/available-triggers")).text.includes("feed:item");
    expect([await sees(session), await sees(it.session)]).toEqual([true, false]);
    expect((await host.post("/api/sessions", { mode: "play" })).body.error.fields).toEqual(["mode"]);
  });
});

test("a service finds this host where it looks for one, and the user's files stay as they are", async () => {
  const machine = await newMachine();
  const usersFiles = {
    ".pizzapi/runner.json": '{"runnerId":"theirs"}',
    ".pizzapi/config.json": '{"relayUrl":"http://127.0.0.1:9","colour":"red"}',
  };
  const source = `import { readFileSync } from "node:fs"; import { readFile, writeFile } from "node:fs/promises"; import { homedir } from "node:os";
    export default async () => ({ id: "finder", dispose() {}, async init() {
      const { runnerId } = JSON.parse(readFileSync(homedir() + "/.pizzapi/runner.json", "utf-8"));
      const file = process.env.HOME + "/.pizzapi/config.json";
      const { relayUrl, colour } = JSON.parse(await readFile(file));
      await writeFile(file, JSON.stringify({ relayUrl, colour }));
      const body = JSON.stringify({ type: "finder:here", payload: { colour, isSame: relayUrl === process.env.PIZZAPI_RELAY_URL } });
      await fetch(relayUrl + "/api/runners/" + runnerId + "/trigger-broadcast", { method: "POST", headers: { "x-api-key": process.env.PIZZAPI_RUNNER_API_KEY }, body });
    } });`;
  writeFiles(machine.home, { ...usersFiles, ...serviceFiles("finder", source) });
  const host = await machine.serve("export default {};", {
    env: { PIZZAPI_RUNNER_API_KEY: "theirs", PIZZAPI_RELAY_URL: "http://127.0.0.1:9" },
  });
  await untilService(host, "finder");
  expect((await host.get("/api/events")).body.events).toMatchObject([{ payload: { colour: "red", isSame: true } }]);
  for (const [name, text] of Object.entries(usersFiles))
    expect(JSON.parse(readFileSync(join(machine.home, name), "utf8"))).toEqual(JSON.parse(text));
});

test("a service that throws, hangs, exits or is declared wrongly is reported with file and cause, and harms nothing", async () => {
  const broken = {
    throws: [serviceWith("throws", 'throw new Error("no database");'), /no database \(.*throws\/index\.ts:2\)/],
    hangs: [
      serviceWith("hangs", "return new Promise(() => {});"),
      /init\(\) did not end within 6000 ms \(.*hangs\/index\.ts\)/,
    ],
    spins: [serviceWith("spins", "setTimeout(() => { for (;;); }, 100);"), /spins\/index\.ts blocked its event loop/],
    exits: [serviceWith("exits", "setTimeout(() => process.exit(0), 100);"), /exits\/index\.ts exited with code 0/],
    misnamed: [serviceWith("other"), /Its id is "other", but it is declared as "misnamed"/],
    sqlite: [`import { Database } from "bun:sqlite"; new Database();`, /Bun's modules are not available/],
    time: [serviceWith("time"), /id: is reserved \(.*time\/manifest\.json\)/],
    garbled: ["", /JSON.*garbled\/manifest\.json/],
  };
  const files = Object.assign(
    {},
    ...Object.entries(broken).map(([id, [source]]) => serviceFiles(id, source)),
    serviceFiles("well", serviceWith("well")),
  );
  const { host, session } = await serve(
    { "index.ts": "export default {};", ...files, ".pizzapi/services/garbled/manifest.json": "{ id: 1 }" },
    { env: { PI_WEB_READY_TIMEOUT_MS: "6000", PI_WEB_AGENT_ROUTE_TIMEOUT_MS: "1500" } },
  );
  const { pid } = await untilService(host, "well");
  for (const [id, [, cause]] of Object.entries(broken)) {
    await untilService(host, id, ({ error }) => cause.test(error?.message));
    expect(host.output).toMatch(cause);
  }
  await session.ask("Still here?");
  expect((await untilService(host, "well")).pid).toBe(pid);
});

test("under --watch a service reloads, keeps its old code through a bad save, and a new one is found", async () => {
  const version = (n) => serviceFiles("live", serviceWith("live", `note(${n});`));
  const { machine, host } = await serve({ "index.ts": "export default {};", ...version(1) }, { args: ["--watch"] });
  const { pid } = await untilService(host, "live");
  machine.write({ ".pizzapi/services/live/index.ts": "export default {" });
  expect((await untilService(host, "live", ({ error }) => error)).pid).toBe(pid);
  machine.write(version(2));
  await expect.poll(() => notesOf(host, "live"), { timeout: 20_000 }).toEqual([1, "disposed", 2]);
  machine.write({ ".pizzapi/services/live/triggers.json": [{ type: "live:new", label: "New" }] });
  await untilService(host, "live", ({ triggers, error }) => triggers.length === 1 && !error);
  machine.write(serviceFiles("late", serviceWith("late")));
  await untilService(host, "late");
});

test("one that ignores SIGTERM and never ends its dispose is gone after Ctrl-C, children and all", async () => {
  const source = `import { spawn } from "node:child_process"; import { writeFileSync } from "node:fs";
    export default { id: "stubborn", init() { process.on("SIGTERM", () => {}); spawn("sleep", ["600"], { detached: true }); },
      dispose() { writeFileSync("disposed", ""); return new Promise(() => {}); } };`;
  const { machine, host } = await serve({ "index.ts": "export default {};", ...serviceFiles("stubborn", source) });
  const { pid } = await untilService(host, "stubborn");
  const [child] = await until(() => descendants(pid).length > 0 && descendants(pid));
  expect((await host.stop("SIGINT")).exitCode).toBe(0);
  expect(running([pid, child.pid])).toEqual([]);
  expect(existsSync(join(machine.agentDir, "disposed"))).toBe(true);
});

test("a service that is turned off stays off, whatever its file is called and through a broken config", async () => {
  const machine = await newMachine();
  const config = (text) => writeFiles(machine.home, { ".pizzapi/config.json": text });
  config('{"disabledRunnerServices":["off","hidden"]}');
  const files = {
    ...serviceFiles("off", serviceWith("off")),
    ...serviceFiles("on", serviceWith("on")),
    ".pizzapi/services/other.ts": serviceWith("hidden", 'note("ran");'),
  };
  const host = await machine.serve({ "index.ts": "export default {};", ...files });
  const listed = async () => (await host.get("/api/services")).body.services.map(({ id, status }) => `${id} ${status}`);
  await expect.poll(listed, { timeout: 20_000 }).toEqual(["on running"]);
  config('{"disabledRunnerServices":["off",]}');
  await host.printed(/A service is not run.*config\.json/);
  expect(await listed()).toEqual(["on running"]);
  expect(host.output).not.toContain('"ran"');
});
