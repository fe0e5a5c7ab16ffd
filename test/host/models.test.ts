import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { agentWith, newMachine, ROOT, refusal, replyOf, serve, tool, until, writeFiles } from "../support/index.ts";

const AGENT = agentWith(
  { ping: "() => 1" },
  { fields: `customTools: [${tool("add", "return String(args.a + args.b);")}]` },
);

test("with no model, routes work and a prompt says how to add one, which a live session then picks up", async () => {
  const { machine, host, session, model } = await serve(AGENT, { withModel: false });
  await host.printed(/Model +none/);
  expect(await session.route("ping")).toBe(1);
  const refused = await session.post("/messages", { message: "hi" });
  expect(refusal(refused)).toBe("409 NO_MODEL");
  expect(refused.body.error.message).toMatch(/API key.*pi-web login/);

  const { pid } = await session.detail();
  const { apiKey: _, ...keyless } = model.provider;
  writeFiles(machine.piDir, {
    "models.json": { providers: { scripted: keyless } },
    "auth.json": { scripted: { type: "api_key", key: "signed-in" } },
  });
  expect(replyOf(await session.ask("now"))).toBe("echo: now");
  expect(model.requests[0].headers.authorization).toBe("Bearer signed-in");
  expect([await session.history(), (await session.detail()).pid]).toEqual([["user: now", "assistant: echo: now"], pid]);
});

test("an acknowledged message outlasts a restart with no model", async () => {
  const { machine, host, session, model } = await serve(AGENT);
  model.script.push({ deltas: ["x"], hold: new Promise(() => {}) });
  await session.send("first");
  await session.send("second");
  await host.stop("SIGKILL");
  writeFiles(machine.piDir, { "models.json": { providers: {} } });
  const next = (await machine.serve()).session;
  await until(async () => (await next.log()).includes("stays in the queue"));
  machine.configureModel();
  model.script.length = 0;
  await next.send("third");
  await until(async () => (await next.history()).at(-1) === "assistant: echo: third");
  expect((await next.history()).filter((line) => line.startsWith("user"))).toEqual([
    "user: first",
    "user: second",
    "user: third",
  ]);
});

test("--stub swaps only the model: it echoes, and runs the agent's real tools", async () => {
  const code = AGENT.replace("customTools", 'model: { provider: "a", modelId: "b" }, customTools');
  const { host, session, model } = await serve(code, { args: ["--stub"] });
  await host.printed(/Model +offline/);
  expect(replyOf(await session.ask("hi"))).toBe("You said: hi");
  expect(replyOf(await session.ask('call add {"a":1,"b":2}'))).toBe("add returned: 3");
  expect(replyOf(await session.ask("call add {oops"))).toContain("not JSON");
  const factory = await host.create({ source: join(ROOT, "examples/runtime-factory") });
  expect(replyOf(await factory.ask("hi"))).toBe("You said: hi");
  expect(model.requests).toEqual([]);
});

test("--stub-if-no-model echoes until there is a model, in a live session too", async () => {
  const { machine, host, session } = await serve(AGENT, { withModel: false, args: ["--stub-if-no-model"] });
  expect(replyOf(await session.ask("hi"))).toBe("You said: hi");
  machine.configureModel();
  expect(replyOf(await session.ask("hi"))).toBe("echo: hi");
  expect((await (await host.create()).detail()).model.provider).toBe("scripted");
});

test("a session's choices outrank the definition, outlive its runner, and never reach settings.json", async () => {
  const machine = await newMachine();
  const settings = () => readFileSync(join(machine.piDir, "settings.json"), "utf8");
  const before = settings();
  const host = await machine.serve(
    agentWith({}, { fields: 'model: { provider: "scripted", modelId: "one" }, thinkingLevel: "low"' }),
  );
  const { session } = host;
  expect((await session.get("/models")).body.models.map(({ id }) => id)).toEqual(["one", "two"]);
  expect(refusal(await session.post("/models", { provider: "scripted", modelId: "three" }))).toBe(
    "422 MODEL_NOT_FOUND",
  );
  expect(refusal(await session.post("/thinking", { level: "deep" }))).toBe("400 VALIDATION_FAILED");
  expect(refusal(await session.post("/model", {}))).toBe("410 ENDPOINT_MOVED");
  await session.post("/models", { provider: "scripted", modelId: "two" });
  await session.post("/thinking", { level: "high" });
  expect(await session.detail()).toMatchObject({ model: { modelId: "two" }, thinkingLevel: "high" });

  await session.post("/reload");
  await session.ask("hi");
  expect(machine.model.requests.at(-1)).toMatchObject({ model: "two", reasoning_effort: "high" });
  expect((await session.get("/stats")).body.stats).toMatchObject({ userMessages: 1, tokens: { input: 10, output: 5 } });
  expect(settings()).toBe(before);

  writeFiles(machine.piDir, {
    "models.json": { providers: { scripted: { ...machine.model.provider, models: [{ id: "one" }] } } },
  });
  await session.post("/reload");
  expect((await session.detail()).model.modelId).toBe("one");
  expect(await session.log()).toContain("model is gone");
});

test("a new session takes its model from the request, or else from the environment", async () => {
  const env = { PI_WEB_DEFAULT_PROVIDER: "scripted", PI_WEB_DEFAULT_MODEL: "two", PI_WEB_HIDE_PROVIDERS: "scripted" };
  const { host, session } = await serve(AGENT, { env });
  expect((await session.detail()).model.modelId).toBe("two");
  expect((await (await host.create({ model: "scripted/one" })).detail()).model.modelId).toBe("one");
  const unknown = await host.post("/api/sessions", { model: "scripted/onee" });
  expect([refusal(unknown), unknown.body.error.message]).toEqual([
    "422 MODEL_NOT_FOUND",
    'Unknown model "scripted/onee". Did you mean "scripted/one"?',
  ]);
  expect((await session.get("/models")).body.models).toEqual([]);
});
