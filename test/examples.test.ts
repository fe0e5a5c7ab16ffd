import { createHmac } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newMachine, ROOT, replyOf, textOf, until, untilDelivery, untilTrigger, writeFiles } from "./support/index.ts";

const toolsOffered = (model) => (model.requests.at(-1).tools ?? []).map((one) => one.function.name).sort();
const systemPrompt = (model) => textOf(model.requests.at(-1).messages[0]);

const checks = {
  async state({ host, session }) {
    await (await host.create()).ask("call increment");
    await session.post("/state", { key: "count", value: 10 });
    expect(replyOf(await session.ask("call increment"))).toContain("The counter is 11. All sessions have added 2.");
  },
  async surface({ session }) {
    await session.ask('call add_item {"text":"milk"}');
    expect((await session.post("/surfaces/list/add", { text: "tea" })).body.data).toEqual({ count: 2 });
    await session.post("/surfaces/list/tick", { text: "milk" });
    expect((await session.get("/surfaces")).body.surfaces[0].state.items.map(({ done }) => done)).toEqual([
      true,
      false,
    ]);
  },
  async attachments({ host, session }) {
    const { attachmentId } = (await session.post("/attachment-catalog/fruit/materialize")).body;
    await session.ask(`call sort_lines {"attachmentId":"${attachmentId}"}`);
    expect((await host.get((await session.messages()).at(-2).details.displayUrl)).text).toBe("apple\nfig\npear\n");
  },
  async "server-driven-ui"({ session }) {
    const shown = (await session.ask("call machine_report")).filter(({ type }) => type === "data-pi-ui");
    expect(shown.map(({ data }) => data.kind)).toEqual(["builtin", "sandbox"]);
  },
  async dialogs({ session }) {
    const stream = await session.stream();
    await session.send('call bash {"command":"echo ran"}');
    await session.answer(await stream.request("confirm"), { confirmed: true });
    expect(replyOf(await stream.turn())).toContain("ran");
    expect((await stream.request("setStatus")).statusText).toBe("Commands allowed: 1");
  },
  async "daily-digest"({ host, session, model }) {
    await host.printed(/Webhook /);
    const { path, secret } = (await host.get("/api/webhooks/activity")).body.webhook;
    const headers = { "x-webhook-signature": createHmac("sha256", secret).update("{}").digest("hex") };
    model.script.push({ tool: "save_note", args: { line: "A release" } }, "Noted.");
    const { statusUrl } = (await host.post(path, "{}", { token: false, headers })).body;
    await until(async () => (await host.get(statusUrl)).body.outcome === "completed");
    model.script.push(
      { tool: "read_notes" },
      { tool: "send_digest", args: { text: "One release", count: 1 } },
      "Sent.",
    );
    await untilDelivery(host, (await host.post("/api/routes/rt_agent_digest/run")).body.deliveries[0]);
    expect(await session.history()).toContain('toolResult: ["A release"]');
    expect((await host.get("/api/events?type=digest:ready")).body.events[0].payload).toEqual({ text: "One release" });
  },
  async "memory-provider"({ host, session, model }) {
    await session.ask("Remember that I take my tea black.");
    await (await host.create()).ask("Make me a drink");
    expect(systemPrompt(model)).toContain("I take my tea black.");
    expect((await session.get("/providers")).body.providers).toMatchObject([
      { errors: [], views: [{ data: { remembered: 1 } }] },
    ]);
  },
  async tickets({ host, session }) {
    const { url } = await until(async () => (await session.get("/services")).body.panels[0]);
    await host.post(
      url.replace("/?", "/api/tickets?"),
      { title: "Printer on fire", priority: "high" },
      { token: false },
    );
    expect((await untilTrigger(session, "tickets:opened")).payload).toEqual({
      id: 1,
      title: "Printer on fire",
      priority: "high",
    });
    expect((await host.post("/api/sigils/resolve", { type: "ticket", id: "1" })).body.sigil.title).toBe(
      "#1 Printer on fire",
    );
  },
  async "approval-gate"({ session }) {
    const stream = await session.stream();
    await session.send('call bash {"command":"echo asked"}');
    await session.answer(await stream.request("approval"), { value: "approve", edits: { command: "echo edited" } });
    expect(replyOf(await stream.turn())).toBe("tool said: edited\n");
  },
  async "chat-bridge"({ machine, model }) {
    const chat = machine.run([process.execPath, join(ROOT, "examples/chat-bridge/stand-in.mjs"), "0"]);
    const [url] = await chat.printed(/http:\S+(?=\s)/);
    const options = {
      source: join(ROOT, "examples/chat-bridge"),
      env: { CHAT_URL: url },
      args: ["--data-dir", join(machine.root, "chat")],
    };
    await machine.serve(undefined, options);
    model.script.push("Hello, Ana.");
    await fetch(url, { method: "POST", body: JSON.stringify({ author: "ana", text: "Anyone there?" }) });
    await chat.printed(/agent: Hello, Ana\./);
    expect(textOf(model.requests[0].messages.at(-1))).toContain("Anyone there?");
  },
  async minimal({ session, model }) {
    expect(replyOf(await session.ask("hi"))).toBe("echo: hi");
    expect(toolsOffered(model)).toEqual([]);
    expect(systemPrompt(model)).toContain("You can only talk.");
  },
  async hello({ session, model }) {
    await session.ask('call greet {"name":"Ada"}');
    expect(replyOf(await session.ask('call greet {"name":"Lin"}'))).toBe("tool said: Hello, Lin! You are visitor 2.");
    expect(toolsOffered(model)).toEqual(["greet"]);
  },
  async "builtin-tools"({ host, machine, model }) {
    const session = await host.create({ cwd: writeFiles(join(machine.root, "project"), { "a.txt": "the answer" }) });
    expect(replyOf(await session.ask('call read {"path":"a.txt"}'))).toContain("the answer");
    expect(toolsOffered(model)).toEqual(["find", "grep", "ls", "read"]);
  },
  async "agent-routes-demo"({ host, session }) {
    const open = { token: false };
    expect((await host.get("/agent-routes/ping", open)).text).toBe('{"pong":true}');
    expect((await session.get("/agent-routes/echo?a=b", open)).text).toBe(
      '{"method":"GET","query":{"a":"b"},"body":null}',
    );
    expect((await session.post("/agent-routes/echo", { n: 1 }, open)).text).toBe(
      '{"method":"POST","query":{},"body":{"n":1}}',
    );
    expect(await session.route("whoami")).toEqual({ sessionId: session.id, pid: (await session.detail()).pid });
  },
  async "from-context"({ host, machine }) {
    const session = await host.create({ cwd: machine.cwd, env: { REPLY_LANGUAGE: "Welsh" } });
    expect(await session.route("settings")).toEqual({ language: "Welsh", cwd: machine.cwd });
    expect((await session.get("/logs")).body.entries).toMatchObject([
      { ns: "agent:from-context", data: { language: "Welsh" } },
    ]);
  },
  async "runtime-factory"({ session, model }) {
    expect(await session.route("shape")).toEqual({ shape: "runtime factory" });
    expect(replyOf(await session.ask("hi"))).toBe("echo: hi");
    expect(systemPrompt(model)).toContain("You never forget");
    expect((await session.get("/state")).body.state.autoCompactionEnabled).toBe(false);
  },
};

const examples = readdirSync(join(ROOT, "examples"), { withFileTypes: true }).filter((entry) => entry.isDirectory());

test.each(examples.map(({ name }) => name))("the %s example works", async (name) => {
  const machine = await newMachine();
  const host = await machine.serve(undefined, { source: join(ROOT, "examples", name) });
  await checks[name]({ machine, host, session: host.session, model: machine.model });
  expect(host.output).not.toContain("Unknown field");
});
