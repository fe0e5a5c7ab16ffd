import { beforeEach, describe, expect, test } from "vitest";
import { agentWith, PNG, refusal, replyOf, serveForAll, tool, until } from "../support/index.ts";

const extension = `(pi) => {
  pi.registerCommand("note", { handler: (_, ctx) => ctx.ui.notify("noted") });
  pi.registerCommand("relay", { handler: (text) => pi.sendUserMessage(text) });
  pi.registerCommand("fresh", { handler: (_, ctx) => ctx.newSession() });
  pi.registerCommand("goto", { handler: (id, ctx) => ctx.navigateTree(id) });
  pi.registerCommand("throws", { handler() { throw new Error("command failed"); } });
  pi.registerCommand("hang", { handler: () => new Promise(() => {}) });
  pi.on("session_shutdown", ({ reason }) => reason === "quit" || new Promise((resolve) => setTimeout(resolve, 100)));
  pi.on("input", async ({ text }) => { if (text === "slow") await new Promise((resolve) => { console.log("held"); globalThis.release = resolve; }); });
  pi.on("input", ({ text }) => text === "swallow" ? { action: "handled" } : text === "shout" ? { action: "transform", text: "SHOUT" } : undefined);
}`;
const progress = tool("progress", 'onUpdate({ content: [{ type: "text", text: "half" }] }); return "all";');
const shared = serveForAll(
  agentWith(
    { ping: "() => 1", release: "() => release()" },
    { fields: `extensions: [${extension}], customTools: [${progress}]` },
  ),
);
const typesOf = (chunks) => chunks.map(({ type }) => type);
const endsOf = (chunks) => typesOf(chunks).filter((type) => ["start", "finish", "abort", "error"].includes(type));
let session;
let stream;

beforeEach(async () => {
  shared.model.script.length = 0;
  session = await shared.host.create();
  stream = await session.stream();
  return () => session.stop();
});

/** Starts a turn whose reply waits after its first delta, and returns what lets it go on. */
async function startHeldTurn() {
  const { promise: hold, resolve } = Promise.withResolvers();
  shared.model.script.push({ deltas: ["first ", "rest"], hold });
  await session.send("held");
  await stream.chunk("text-delta");
  return resolve;
}

describe("a turn has one start and one end", () => {
  test("with reasoning, a tool's progress and text between them", async () => {
    shared.model.script.push({ reasoning: "hm", tool: "progress" }, "done");
    const { messageId, disposition } = await session.send("go");
    expect(typesOf(await stream.turn()).join(" ")).toBe(
      "start start-step data-pi-message reasoning-start reasoning-delta reasoning-end tool-input-available " +
        "tool-output-available tool-output-available finish-step start-step text-start text-delta text-end finish-step finish",
    );
    expect(disposition).toBe("started");
    expect(await session.messages()).toMatchObject([
      { role: "user", messageId },
      { role: "assistant" },
      { role: "toolResult" },
      { role: "assistant" },
    ]);
  });

  test.each(["/note", "/throws", "swallow"])("when %s asks no model", async (message) => {
    expect((await session.send(message)).disposition).toBe("handled");
    expect(typesOf(await stream.turn())).toEqual(["start", "finish"]);
    await session.send("next");
    expect(replyOf(await stream.turn())).toBe("echo: next");
    expect(await session.history()).toEqual(["user: next", "assistant: echo: next"]);
  });

  test("when a command prompts the agent", async () => {
    await session.send("/relay onward");
    expect(replyOf(await stream.turn())).toBe("echo: onward");
  });

  test("when a 429 is retried", async () => {
    shared.model.script.push({ status: 429 }, "second try");
    await session.send("go");
    const turn = await stream.turn();
    expect([endsOf(turn), replyOf(turn)]).toEqual([["start", "finish"], "second try"]);
    expect(turn).toContainEqual({
      type: "data-pi-auto-retry",
      data: expect.objectContaining({ phase: "start", attempt: 1 }),
    });
    expect((await session.detail()).activity).toBeUndefined();
  });

  test("when the model refuses", async () => {
    shared.model.script.push({ status: 400 });
    await session.send("go");
    expect((await stream.turn()).at(-1)).toEqual({ type: "error", errorText: expect.stringContaining("scripted 400") });
  });

  test.each([
    ["aborted", () => session.post("/abort"), "abort"],
    ["followed by a prompt", () => session.send("next"), "finish"],
  ])("when a command that never returns is %s", async (_name, act, end) => {
    await session.send("/hang");
    await act();
    expect(endsOf(await stream.turn())).toEqual(["start", end]);
    await until(async () => (await session.detail()).activity === undefined);
  });

  test("when it is aborted while a hook holds its message", async () => {
    expect((await session.send("slow")).disposition).toBe("queued");
    expect((await session.get("/queue")).body.followUp).toEqual(["slow"]);
    await session.post("/abort");
    await session.route("release");
    const turn = await stream.turn();
    expect([endsOf(turn), replyOf(turn), (await session.history())[0]]).toEqual([["start", "abort"], "", "user: slow"]);
  });

  test("when it is aborted", async () => {
    await startHeldTurn();
    expect((await session.detail()).activity).toBe("working");
    await session.post("/abort");
    expect(typesOf(await stream.turn()).slice(-3)).toEqual(["text-end", "finish-step", "abort"]);
  });
});

test("route calls succeed all through a burst of 5,000 deltas, and the reply is whole", async () => {
  const deltas = Array.from({ length: 5000 }, (_, at) => `${at} `);
  shared.model.script.push({ deltas });
  let reply;
  const turn = stream.turn().then((chunks) => {
    reply = chunks;
  });
  const caller = async () => {
    while (!reply) expect(await session.route("ping")).toBe(1);
  };
  await Promise.all([turn, session.send("go"), caller(), caller(), caller()]);
  expect(replyOf(reply)).toBe(deltas.join(""));
  expect(reply.length).toBeLessThan(2500);
});

describe("messages sent during a turn", () => {
  test("are shown in the queue, and run steering first", async () => {
    const release = await startHeldTurn();
    expect((await session.send("later")).disposition).toBe("queued");
    await session.post("/follow_up", { message: "shout" });
    await session.post("/steer", { message: "now" });
    expect((await session.get("/queue")).body).toMatchObject({ steering: ["now"], followUp: ["later", "SHOUT"] });
    release();
    await stream.turn();
    expect((await session.history()).filter((line) => line.startsWith("user"))).toEqual([
      "user: held",
      "user: now",
      "user: later",
      "user: SHOUT",
    ]);
    expect((await session.get("/queue")).body).toMatchObject({ steering: [], followUp: [] });
  });

  test("start the next turn when this one is aborted", async () => {
    await startHeldTurn();
    await session.send("same");
    await session.send("same");
    await session.post("/abort");
    await until(async () => (await session.history()).length === 6);
    expect((await session.history()).slice(2)).toEqual([
      "user: same",
      "assistant: echo: same",
      "user: same",
      "assistant: echo: same",
    ]);
  });

  test("follow the session through a fork, which keeps its name", async () => {
    const rename = (name) => shared.host.post("/api/sessions/rename", { sessionId: session.id, name });
    await rename("Old");
    await startHeldTurn();
    await rename("New");
    await session.send("queued");
    await session.post("/fork", { entryId: (await session.messages())[0].entryId });
    await until(async () => (await session.history()).length === 2);
    expect(await session.history()).toEqual(["user: queued", "assistant: echo: queued"]);
    expect((await session.detail()).name).toBe("New");
  });

  test("can be cleared for good", async () => {
    await startHeldTurn();
    await session.post("/steer", { message: "a" });
    await session.send("b");
    expect((await session.post("/clear_queue")).body).toMatchObject({ steering: ["a"], followUp: ["b"] });
    process.kill((await session.detail()).pid, "SIGKILL");
    await stream.turn();
    await session.ask("after");
    expect(await session.history()).toEqual(["user: held", "user: after", "assistant: echo: after"]);
  });

  test("keep their order when sent to an idle session all at once", async () => {
    const texts = Array.from({ length: 12 }, (_, at) => `m${at}`);
    const ids = (await Promise.all(texts.map((text) => session.send(text)))).map(({ messageId }) => messageId);
    await until(async () => (await session.history()).length === 24);
    expect((await session.messages()).flatMap(({ messageId }) => messageId ?? []).sort()).toEqual(ids.sort());
  });
});

test("an image reaches the model", async () => {
  await session.ask("look", { images: [{ type: "image", mimeType: "image/png", data: PNG }] });
  expect(JSON.stringify(shared.model.requests.at(-1).messages.at(-1))).toContain(`data:image/png;base64,${PNG}`);
});

describe("history follows the active branch, in this runner and the next", () => {
  const afterRestart = async () => {
    await session.stop();
    await shared.host.create({ resumeId: session.id });
    await session.ask("then");
    expect(shared.model.requests.at(-1).messages.length).toBe((await session.history()).length);
    return (await session.history()).slice(0, -2);
  };

  beforeEach(async () => {
    await session.ask("one");
    await session.ask("two");
  });

  test("through a fork", async () => {
    const { messages } = (await session.get("/fork-messages")).body;
    expect((await session.post("/fork", { entryId: messages[1].entryId })).body).toMatchObject({
      text: "two",
      cancelled: false,
    });
    expect(await session.history()).toEqual(["user: one", "assistant: echo: one"]);
    expect(await afterRestart()).toEqual(["user: one", "assistant: echo: one"]);
    expect(refusal(await session.post("/fork", { entryId: "nope" }))).toBe("502 UPSTREAM_ERROR");
  });

  test("through a new pi session", async () => {
    await session.ask("/fresh");
    expect(await session.history()).toEqual([]);
    expect(await afterRestart()).toEqual([]);
  });

  test("through a move in the tree", async () => {
    await session.ask(`/goto ${(await session.messages())[1].entryId}`);
    expect(await session.history()).toEqual(["user: one", "assistant: echo: one"]);
    expect(await afterRestart()).toEqual(["user: one", "assistant: echo: one"]);
  });

  test("page by page", async () => {
    const last = (await session.get("/messages?limit=3")).body;
    const first = (await session.get(`/messages?limit=3&before=${last.before}`)).body;
    expect([...first.messages, ...last.messages]).toEqual(await session.messages());
    expect([first.messages.length, first.before]).toEqual([1, undefined]);
    expect(refusal(await session.get("/messages?before=nope"))).toBe("400 INVALID_PARAM");
  });
});

test("compaction is streamed and kept, and a message sent during it waits", async () => {
  for (const letter of "abc") await session.ask(letter.repeat(60_000));
  const { promise: hold, resolve } = Promise.withResolvers();
  shared.model.script.push({ deltas: ["THE ", "SUMMARY"], hold });
  const compacted = session.post("/compact", {});
  await stream.chunk("data-pi-compaction");
  expect((await session.send("meanwhile")).disposition).toBe("queued");
  resolve();
  expect((await compacted).body.result.summary).toContain("THE SUMMARY");
  await until(async () => (await session.history()).at(-1) === "assistant: echo: meanwhile");
  expect((await session.messages()).at(-3)).toMatchObject({ role: "compactionSummary" });
});
