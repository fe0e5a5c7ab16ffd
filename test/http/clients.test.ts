import { Chat } from "@ai-sdk/react";
import { DefaultChatTransport } from "ai";
import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { ok, PNG, refusal, serve, serveForAll, TOKEN, textOf, tool, until } from "../support/index.ts";

const AGENT = `export default { systemPrompt: "Be brief.", noTools: "builtin",
  customTools: [${tool("weather", 'return "Sunny in " + args.city')}, ${tool("fail", 'throw new Error("no luck")')},
    ${tool("last", "return { content: [], details: {}, terminate: true }")}], shellInput: true,
  extensions: [(pi) => pi.registerCommand("quiet", { handler() {} }),
    (pi) => pi.on("input", ({ text }) => ({ action: text === "swallowed" ? "handled" : "continue" }))] };`;

const it = serveForAll(AGENT, { args: ["--allow-origin", "http://localhost:5173/"] });
const lastRequest = () => it.model.requests.at(-1).messages.map((message) => `${message.role}: ${textOf(message)}`);

function held(...deltas) {
  const { promise, resolve } = Promise.withResolvers();
  it.model.script.push({ deltas, hold: promise });
  return resolve;
}

const untilTaken = () => until(() => it.model.script.length === 0);
const untilQueued = (session) => until(async () => (await session.get("/queue")).body.followUp.length === 1);

describe("ask", () => {
  const ask = (session, message) => session.post("/ask", { message });

  test("answers with the final text, the tool calls and the usage", async () => {
    it.model.script.push(
      { deltas: ["Let me look."], tool: "weather", args: { city: "Oslo" } },
      { tool: "fail" },
      { status: 500 },
      "Sunny.",
    );
    expect(ok(await ask(await it.host.create(), "Weather?"))).toMatchObject({
      text: "Sunny.",
      toolCalls: [
        { name: "weather", input: { city: "Oslo" }, output: { content: [{ text: "Sunny in Oslo" }] } },
        { name: "fail", error: "no luck" },
      ],
      usage: { input: 30, output: 15 },
    });
  });

  test("each of many at once gets its own answer or its own failure", async () => {
    const session = await it.host.create();
    const messages = ["one", 'call weather {"city":"Rome"}', "three", "four"];
    const answers = await Promise.all(messages.map((message) => ask(session, message)));
    expect(answers.map(({ body }) => body.text)).toEqual([
      "echo: one",
      "tool said: Sunny in Rome",
      "echo: three",
      "echo: four",
    ]);
    it.model.respond = (sent) => (textOf(sent.at(-1)) === "bad" ? { status: 400 } : undefined);
    const [bad, good] = await Promise.all([ask(session, "bad"), ask(session, "good")]);
    expect([refusal(bad), good.body.text]).toEqual(["502 TURN_FAILED", "echo: good"]);
    expect(ok(await ask(session, "/quiet")).text).toBe("");
  });

  test("a reply that a tool ends does not run on into the next", async () => {
    const session = await it.host.create();
    const { promise: hold, resolve: release } = Promise.withResolvers();
    it.model.script.push({ deltas: ["Done."], tool: "last", hold });
    const first = ask(session, "first");
    await untilTaken();
    const second = ask(session, "second");
    await untilQueued(session);
    release();
    expect([ok(await first), ok(await second)]).toMatchObject([
      { text: "Done.", toolCalls: [{ name: "last" }], usage: { input: 10 } },
      { text: "echo: second", toolCalls: [], usage: { input: 10 } },
    ]);
  });

  test("a command amid another's turn has only its own output and failure", async () => {
    const session = await it.host.create();
    const release = held("Mine", " alone");
    const running = session.post("/ask", { message: "first", stream: true });
    await untilTaken();
    for (const [message, text] of [
      ["/quiet", ""],
      ["swallowed", ""],
      ["!echo hush", "hush\n"],
    ])
      expect(ok(await ask(session, message))).toMatchObject({ text, usage: { input: 0 } });
    await session.send("/compact");
    release();
    const { text } = await running;
    expect(text).toContain('"text":"Mine alone"');
    expect(text).not.toContain("hush");
  });

  test("one that is cleared, aborted or stopped is told so", async () => {
    const session = await it.host.create();
    for (const end of [() => session.post("/abort"), () => session.stop()]) {
      held("slow");
      const running = ask(session, "first");
      await until(() => it.model.script.length === 0);
      const waiting = ask(session, "second");
      await until(async () => (await session.get("/queue")).body.followUp.length === 1);
      await session.post("/clear_queue");
      expect((await waiting).body.error.message).toMatch("taken out of the queue");
      await end();
      expect(refusal(await running)).toBe("502 TURN_FAILED");
    }
  });
});

describe("the AI SDK's chat", () => {
  const open = (id, messages) =>
    new Chat({
      id,
      messages,
      transport: new DefaultChatTransport({
        api: `${it.host.url}/api/chat`,
        headers: { Authorization: `Bearer ${TOKEN}` },
      }),
    });
  const textsOf = (chat) =>
    chat.messages.map(({ parts }) => parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("|"));

  test("streams text, reasoning and tools, takes files, and keeps one session for each chat", async () => {
    const chat = open("chat-1");
    it.model.script.push({ reasoning: "Hmm", tool: "weather", args: { city: "Oslo" } }, { deltas: ["Sun", "ny."] });
    await chat.sendMessage({ text: "Weather?" });
    expect([chat.status, chat.error]).toEqual(["ready", undefined]);
    expect(chat.lastMessage.parts).toMatchObject([
      { type: "step-start" },
      { type: "reasoning", text: "Hmm" },
      { type: "dynamic-tool", toolName: "weather", state: "output-available", input: { city: "Oslo" } },
      { type: "step-start" },
      { type: "text", text: "Sunny.", state: "done" },
    ]);
    await chat.sendMessage({
      text: "And this?",
      files: [{ type: "file", mediaType: "image/png", filename: "a.png", url: `data:image/png;base64,${PNG}` }],
    });
    expect(JSON.stringify(it.model.requests.at(-1).messages)).toMatch(/Weather\?.*data:image\/png/);
    expect(chat.messages[3].metadata.sessionId).toBe(chat.messages[1].metadata.sessionId);

    it.model.script.push({ status: 400 });
    await chat.sendMessage({ text: "Fail" });
    expect([chat.status, chat.error.message]).toEqual(["error", expect.stringContaining("scripted 400")]);
  });

  test("starts from the history that it brings, and regenerates and edits by going back", async () => {
    const said = (id, role, text) => ({ id, role, parts: [{ type: "text", text }] });
    const chat = open("chat-2", [said("a", "user", "My name is Ana"), said("b", "assistant", "Hello Ana")]);
    await chat.sendMessage({ text: "Who am I?" });
    it.model.script.push("Ana, of course");
    await chat.regenerate();
    expect(lastRequest().slice(1)).toEqual(["user: My name is Ana", "assistant: Hello Ana", "user: Who am I?"]);
    expect(lastRequest()[0]).toMatch("Be brief.");
    expect(textsOf(chat).at(-1)).toBe("Ana, of course");
    await chat.sendMessage({ text: "My name is Lin", messageId: "a" });
    expect(lastRequest().slice(1)).toEqual(["user: My name is Lin"]);
  });

  test("on a shared session, nothing is run twice, and going back costs a colleague nothing", async () => {
    const session = await it.host.create();
    const messages = [{ id: "m", role: "user", parts: [{ type: "text", text: "Mine" }] }];
    const post = (trigger) => it.host.post("/api/chat", { id: session.id, messages, trigger });
    ok(await post());
    expect(refusal(await post())).toBe("409 CONFLICT");
    ok(await post("regenerate-message"));
    const release = held("Theirs");
    const theirs = session.post("/ask", { message: "Later" });
    await untilTaken();
    expect(refusal(await post("regenerate-message"))).toBe("409 CONFLICT");
    release();
    ok(await theirs);
    expect(refusal(await post("regenerate-message"))).toBe("409 CONFLICT");
    expect(await session.history()).toEqual([
      "user: Mine",
      "assistant: echo: Mine",
      "user: Later",
      "assistant: Theirs",
    ]);
  });

  test("resumes its own reply while its message still waits", async () => {
    const session = await it.host.create();
    const release = held("Theirs");
    await session.send("First");
    await untilTaken();
    const sent = open(session.id).sendMessage({ text: "Mine" });
    await untilQueued(session);
    const resumed = await fetch(`${it.host.url}/api/chat/${session.id}/stream`, { headers: { "x-api-key": TOKEN } });
    release();
    await sent;
    expect((await resumed.text()).match(/"delta":"[^"]*"/g)).toEqual(['"delta":"echo: Mine"']);
  });

  test("resumes a reply that is under way, and finds none when none is", async () => {
    const release = held("Once ", "upon ", "a time");
    const first = open("chat-3");
    const sent = first.sendMessage({ text: "A story" });
    await until(() => textsOf(first)[1] === "Once ");
    await first.stop();
    await sent;
    const reloaded = open("chat-3", first.messages.slice(0, 1));
    const resumed = reloaded.resumeStream();
    await until(() => textsOf(reloaded)[1] === "Once ");
    release();
    await resumed;
    expect(textsOf(reloaded)).toEqual(["A story", "Once upon a time"]);
    await reloaded.resumeStream();
    expect([reloaded.status, reloaded.messages.length]).toEqual(["ready", 2]);
  });
});

describe("the openai package", () => {
  const client = () => new OpenAI({ baseURL: `${it.host.url}/v1`, apiKey: TOKEN });
  const create = (messages, fields, options) =>
    client().chat.completions.create({ model: "agent", messages, ...fields }, options);
  const user = (content) => ({ role: "user", content });
  const sessionCount = async () => (await it.host.get("/api/sessions?limit=200")).body.sessions.length;

  test("lists the agent, and answers on the history that a request brings, leaving no session", async () => {
    expect((await client().models.list()).data).toMatchObject([{ id: "agent", object: "model" }]);
    const before = await sessionCount();
    const completion = await create([
      { role: "system", content: "Speak French." },
      user("Hi"),
      { role: "assistant", content: "Salut" },
      user([{ type: "text", text: "Bye" }]),
    ]);
    expect(completion).toMatchObject({
      object: "chat.completion",
      choices: [{ message: { content: "echo: Bye" }, finish_reason: "stop" }],
      usage: { total_tokens: 15 },
    });
    expect(lastRequest().filter((line) => /^(user|assistant)/.test(line))).toEqual([
      "user: Hi",
      "assistant: Salut",
      "user: Bye",
    ]);
    const instructions = lastRequest()
      .filter((line) => /^(system|developer)/.test(line))
      .join();
    expect([instructions.includes("Be brief."), instructions.includes("Speak French.")]).toEqual([true, true]);
    await expect.poll(sessionCount).toBe(before);
  });

  test("streams across tool calls, and continues a session that is named", async () => {
    it.model.script.push({ deltas: ["Let me ", "look."], tool: "weather" }, "Sunny.");
    const { data, response } = await create([user("Weather?")], {
      stream: true,
      store: true,
      stream_options: { include_usage: true },
    }).withResponse();
    const chunks = await Array.fromAsync(data);
    expect(chunks.map(({ choices }) => choices[0]?.delta.content ?? "").join("")).toBe("Let me look.\n\nSunny.");
    expect([chunks.at(-2).choices[0].finish_reason, chunks.at(-1).usage.total_tokens]).toEqual(["stop", 30]);
    const final = await client()
      .chat.completions.stream({
        model: "agent",
        messages: [user("Thanks")],
        metadata: { session_id: response.headers.get("x-session-id") },
      })
      .finalContent();
    expect([final, lastRequest()[1]]).toEqual(["echo: Thanks", "user: Weather?"]);
  });

  test("a failure is an error, and is not sent again; what cannot be honoured is refused", async () => {
    const before = it.model.requests.length;
    it.model.script.push({ status: 400 }, { status: 400 });
    await expect(create([user("Hi")])).rejects.toMatchObject({ status: 502, code: "TURN_FAILED" });
    await expect(Array.fromAsync(await create([user("Hi")], { stream: true }))).rejects.toThrow("scripted 400");
    expect(it.model.requests).toHaveLength(before + 2);
    await expect(create([user("Hi")], { response_format: { type: "json_object" } })).rejects.toThrow(
      "response_format.type",
    );
    await expect(
      create([user([{ type: "image_url", image_url: { url: "https://example.com/a.png" } }])]),
    ).rejects.toThrow("data: URL");
    await expect(create([user("Hi")], { session_id: "nope" })).rejects.toMatchObject({ status: 404 });
  });
});

test.each(["SIGKILL", "SIGTERM"])(
  "a completion that %s cuts off is erased at the next start, unless stored",
  async (signal) => {
    const { machine, host, model } = await serve(AGENT);
    model.respond = () => ({ deltas: ["Never"], hold: new Promise(() => {}) });
    for (const store of [false, true])
      host
        .post("/v1/chat/completions", { messages: [{ role: "user", content: `store ${store}` }], store })
        .catch(() => {});
    const previews = async (one) => ok(await one.get("/api/sessions?q=store")).sessions.map(({ preview }) => preview);
    await until(async () => model.requests.length === 2 && (await previews(host)).length === 2, 30_000);
    await host.stop(signal);
    const next = await machine.serve();
    await expect.poll(() => previews(next), { timeout: 10_000 }).toEqual(["store true"]);
    expect(model.requests).toHaveLength(2);
  },
);

test("--allow-origin admits that site's pages, with a token and never with the cookie", async () => {
  const { host } = it;
  const origin = "http://localhost:5173";
  const asked = { origin, "access-control-request-method": "POST", "access-control-request-headers": "authorization" };
  const preflight = await host.request("OPTIONS", "/api/chat", { token: false, headers: asked });
  expect(preflight).toMatchObject({
    status: 204,
    headers: { "access-control-allow-origin": origin, "access-control-allow-headers": "authorization" },
  });
  expect(await host.get("/v1/models", { headers: { origin } })).toMatchObject({
    status: 200,
    headers: { "access-control-allow-origin": origin },
  });
  const cookie = (await host.post("/api/sign-in")).headers["set-cookie"][0].split(";")[0];
  for (const path of ["/v1/models", "/agent-routes"])
    expect(refusal(await host.get(path, { token: false, headers: { origin, cookie } }))).toBe("401 UNAUTHORIZED");
  expect(refusal(await host.get("/v1/models", { headers: { origin: "http://localhost:5174" } }))).toBe("403 FORBIDDEN");
});
