import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import {
  agentWith,
  MCP_FILES,
  newMachine,
  ok,
  refusal,
  replyOf,
  serve,
  serveForAll,
  tool,
  until,
  writeFiles,
} from "../support/index.ts";

const EXTENSION = `import { Text } from "@earendil-works/pi-tui";
export default (pi) => {
  const command = (name, handler, more) => pi.registerCommand(name, { handler, ...more });
  pi.on("session_start", ({ reason }, { ui }) => {
    ui.setStatus("start " + reason, ui.theme.fg("accent", "ready"));
  });
  command("show", (_, { ui }) => {
    ui.setStatus("a", "first"); ui.setStatus("a", "second"); ui.setStatus("b", "gone"); ui.setStatus("b", undefined);
    ui.setWidget("lines", ["one"], { placement: "belowEditor" });
    ui.setWidget("drawn", (_tui, theme) => new Text(theme.bold("drawn"), 0, 0));
    ui.setWidget("needy", (tui) => tui.terminal.rows);
    ui.setTitle("Title"); ui.setWorkingMessage("Thinking"); ui.setEditorText("draft"); ui.notify("passing", "warning");
  });
  command("terminal", async (_, { ui }) => {
    ui.setHeader(() => {}); ui.setFooter(() => {}); ui.setEditorComponent(() => {}); ui.addAutocompleteProvider(() => {});
    ui.setWorkingVisible(false); ui.setWorkingIndicator({}); ui.setHiddenThinkingLabel("x"); ui.setToolsExpanded(true); ui.onTerminalInput(() => {})();
    ui.notify(JSON.stringify([await ui.custom(() => {}), ui.getAllThemes(), ui.setTheme("light").success, ui.getToolsExpanded()]));
  });
  command("send", (text, ctx) => ctx.sendUserMessage(text), {
    getArgumentCompletions: async (prefix) => [{ label: "ada@example.com", filterText: "ada" }, { label: "lin@example.com", filterText: "lin" }, { value: prefix + "!", label: "loud", description: "Louder" }],
  });
  command("custom", () => pi.sendMessage({ customType: "note", content: "noted", display: { title: "Note" }, details: { n: 1 } }));
  command("emit", (text) => pi.events.emit("topic", text));
  command("switch", (file, ctx) => ctx.switchSession(file));
  command("abortable", async (_, { ui }) => ui.notify(String(await ui.input("Name?", "", { signal: AbortSignal.timeout(50) }))));
  pi.registerShortcut("ctrl+shift+e", { description: "Template", handler: ({ ui }) => ui.pasteToEditor(" [" + ui.getEditorText().length + "]") });
  pi.on("user_bash", ({ command }) => command === "faked" ? { result: { output: "by the extension", exitCode: 0, cancelled: false, truncated: false } } : undefined);
};`;
const probe = tool(
  "probe",
  `state.set("n", (state.get("n") ?? 0) + 1);
  kit.emitUi(onUpdate, { kind: "builtin", component: "card" });
  await kit.getAttachmentToolContext().putOutput({ bytes: Buffer.from("x"), name: "x" });
  return String(await ctx.ui.confirm("Sure?", "")) + state.get("n");`,
);
const listener = `(pi) => {
  pi.events.on("topic", (text) => state.set("heard", text));
  kit.createSurface(pi, { domain: "s", initialState: 0, commands: { add: (_, { setState, get }) => { setState((n) => n + 1); return get(); } } });
}`;
const shared = serveForAll({
  "index.ts": agentWith({ ping: "() => 1" }, { fields: `extensions: [${listener}], customTools: [${probe}]` }),
  ".pi/extensions/x.ts": EXTENSION,
});

async function start() {
  const session = await shared.host.create();
  return { session, stream: await session.stream() };
}

/** What a client that connects now is told to show. */
async function showing(session) {
  const stream = await session.stream();
  await stream.control("queue");
  stream.close();
  return stream.controls.flatMap(({ request }) => request ?? []).map(({ type: _type, id: _id, ...fields }) => fields);
}

test("status, widgets, title, working message, editor text and shortcuts are replayed as plain text", async () => {
  const { session, stream } = await start();
  await session.ask("/show");
  expect(await stream.request("notify")).toMatchObject({ message: "passing", notifyType: "warning" });
  const shortcuts = { method: "setShortcuts", shortcuts: [{ key: "ctrl+shift+e", description: "Template" }] };
  expect(await showing(session)).toEqual([
    shortcuts,
    { method: "setStatus", statusKey: "start startup", statusText: "ready" },
    { method: "setStatus", statusKey: "a", statusText: "second" },
    { method: "setWidget", widgetKey: "lines", widgetLines: ["one"], widgetPlacement: "belowEditor" },
    { method: "setWidget", widgetKey: "drawn", widgetLines: [expect.stringMatching(/^drawn *$/)] },
    { method: "setTitle", title: "Title" },
    { method: "setWorkingMessage", message: "Thinking" },
    { method: "set_editor_text", text: "draft" },
  ]);
  expect(await session.log()).toContain('The widget "needy" needs a terminal');

  await session.ask("/reload");
  expect(await showing(session)).toEqual([
    shortcuts,
    { method: "setStatus", statusKey: "start reload", statusText: "ready" },
  ]);
  await stream.request("setStatus", ({ statusKey, statusText }) => statusKey === "a" && statusText === undefined);
});

test("a shortcut is listed and run, and sees the input box", async () => {
  const { session, stream } = await start();
  expect((await session.get("/shortcuts")).body.shortcuts).toEqual([{ key: "ctrl+shift+e", description: "Template" }]);
  ok(await session.post("/shortcuts", { key: "Ctrl+Shift+E", editorText: "typed" }));
  expect(await stream.request("set_editor_text")).toMatchObject({ text: "typed [5]", pasted: " [5]" });
  expect(refusal(await session.post("/shortcuts", { key: "f1" }))).toBe("404 NOT_FOUND");
});

test("calls that need a terminal do nothing, and a dialog honours its signal", async () => {
  const { session, stream } = await start();
  await session.ask("/terminal");
  expect((await stream.request("notify")).message).toBe("[null,[],false,false]");
  await session.ask("/abortable");
  expect((await stream.request("notify")).message).toBe("undefined");
  expect((await stream.control("extension-ui-closed")).id).toBe((await stream.request("input")).id);
});

test("a command completes its arguments, and sends a user message from its context", async () => {
  const { items } = (await shared.session.get("/completion?trigger=/&q=send ad")).body;
  expect(items.map(({ label, insertText }) => [label, insertText])).toEqual([
    ["ada@example.com", "/send ada@example.com"],
    ["loud", "/send ad!"],
  ]);
  expect(replyOf(await shared.session.ask("/send\ntwo lines"))).toBe("echo: two lines");
});

test("custom messages are streamed and kept, and extensions hear each other's events", async () => {
  const { session } = await start();
  const note = { role: "custom", customType: "note", content: "noted", display: { title: "Note" }, details: { n: 1 } };
  expect((await session.ask("/custom"))[1]).toMatchObject({ type: "data-pi-message", data: note });
  expect(await session.messages()).toMatchObject([note]);
  await session.ask("/emit hello");
  expect((await session.state()).heard.value).toBe("hello");
});

describe("shell input", () => {
  test("is streamed and kept, and reaches the model after ! but not after !!", async () => {
    const { session } = await start();
    const turn = await session.ask("!echo public; exit 3");
    expect(turn.map(({ type, data }) => data?.phase ?? type)).toEqual(["start", "start", "output", "end", "finish"]);
    expect([turn[2].data.output, turn[3].data.exitCode]).toEqual(["public\n", 3]);
    await session.ask("!! echo private");
    await session.ask("!faked");
    expect((await session.messages()).map(({ output }) => output)).toEqual([
      "public\n",
      "private\n",
      "by the extension",
    ]);
    await session.ask("hi");
    expect(JSON.stringify(shared.model.requests.at(-1).messages.slice(1))).toMatch(/^(?!.*private).*public/);
  });

  test("can be aborted", async () => {
    const { session, stream } = await start();
    await session.send("!echo going; sleep 600");
    await until(() => stream.chunks.some(({ data }) => data?.output));
    await session.post("/abort");
    expect((await stream.turn()).slice(-2)).toMatchObject([{ data: { cancelled: true } }, { type: "abort" }]);
  });

  test.each([
    ['noTools: "all"', "user"],
    ["shellInput: false", "user"],
    ['noTools: "all", shellInput: true', "bashExecution"],
  ])("with %s is a %s message", async (fields, role) => {
    const session = await shared.host.create({
      source: writeFiles(join(shared.machine.root, `shell ${fields.length}`), {
        "index.ts": agentWith({}, { fields }),
      }),
    });
    await session.ask("!echo hi");
    expect((await session.messages())[0].role).toBe(role);
  });
});

test("every bridge stays attached through /new, a fork, a switch and /reload", async () => {
  const { session, stream } = await start();
  const other = await shared.host.create();
  await other.ask("elsewhere");
  const otherFile = (await other.detail()).stats.sessionFile;
  const before = readFileSync(otherFile, "utf8");
  const command = async (message) => {
    await session.send(message);
    expect((await stream.turn()).at(-1).type).toBe("finish");
  };
  const changes = [
    () => command("/new"),
    async () => ok(await session.post("/fork", { entryId: (await session.messages())[0].entryId })),
    () => command(`/switch ${otherFile}`),
    () => command("/reload"),
  ];
  for (const [at, change] of changes.entries()) {
    await change();
    const { messageId } = await session.send("call probe");
    await session.answer(await stream.request("confirm"), { confirmed: true });
    expect(replyOf(await stream.turn())).toBe(`tool said: true${at + 1}`);
    expect((await session.messages()).slice(-4)).toMatchObject([
      { messageId },
      {},
      { ui: [{ component: "card" }] },
      {},
    ]);
    expect([(await session.post("/surfaces/s/add")).body.data, await session.route("ping")]).toEqual([at + 1, 1]);
  }
  expect((await session.history())[0]).toBe("user: elsewhere");
  expect(readFileSync(otherFile, "utf8")).toBe(before);
  expect((await session.get("/attachments")).body.attachments).toHaveLength(4);
});

test("a flag takes its value from the command line, config.json, the definition or its default, at once", async () => {
  const machine = await newMachine();
  writeFiles(machine.home, { ".pizzapi/config.json": { flags: { a: "user", b: "user", c: "user" } } });
  const extension = `(pi) => {
    for (const name of "abcde") pi.registerFlag(name, { type: "string", default: "default" });
    pi.registerFlag("on", { type: "boolean", default: true });
    globalThis.values = [..."abcde", "on"].map((name) => pi.getFlag(name));
  }`;
  const files = {
    "index.ts": agentWith(
      { values: "() => values" },
      { fields: `flags: { c: "definition", d: "definition" }, extensions: [${extension}]` },
    ),
    ".pizzapi/config.json": '\uFEFF{"flags":{"a":"project","b":"project","on":false}}\r\n',
  };
  const host = await machine.serve(files, { args: ["--flag", "a=command=line"] });
  expect(await host.session.route("values")).toEqual([
    "command=line",
    "project",
    "user",
    "definition",
    "default",
    false,
  ]);
  expect((await (await host.create({ trust: false })).route("values"))[1]).toBe("user");
  machine.write({ ".pizzapi/config.json": { flags: { on: "maybe" } } });
  expect((await host.post("/api/sessions")).body.error.message).toContain('The flag "on" takes a boolean, not "maybe"');
});

test("an extension adds a model provider, whose key comes from the environment", async () => {
  const machine = await newMachine({ withModel: false });
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const provider = {
    ...machine.model.provider,
    apiKey: "$MY_KEY",
    models: [{ id: "own", name: "Own", input: ["text"], cost, contextWindow: 1e6, maxTokens: 99 }],
  };
  const extension = `(pi) => {
    pi.registerProvider("mine", ${JSON.stringify(provider)});
    pi.on("before_provider_headers", ({ headers }) => { headers["x-added"] = "yes"; });
  }`;
  const { session } = await machine.serve({
    "index.ts": agentWith({}, { fields: `model: { provider: "mine", modelId: "own" }, extensions: [${extension}]` }),
    ".env": "MY_KEY=from-env",
  });
  expect(replyOf(await session.ask("hi"))).toBe("echo: hi");
  expect(machine.model.requests[0]).toMatchObject({
    model: "own",
    headers: { authorization: "Bearer from-env", "x-added": "yes" },
  });
});

test("MCP tools, skills and prompt templates work, from another working folder too", async () => {
  const { machine, host } = await serve({
    "index.ts": "export default {};",
    ...MCP_FILES,
    ".pi/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies\n---\nSKILL BODY",
    ".pi/prompts/greet.md": "Greet $1 warmly",
  });
  for (const session of [host.session, await host.create({ cwd: machine.home })]) {
    expect(replyOf(await session.ask("call mcp__local__where"))).toContain(machine.agentDir);
    expect(replyOf(await session.ask("/skill:tidy now"))).toContain("SKILL BODY");
    expect(replyOf(await session.ask("/greet Ada"))).toBe("echo: Greet Ada warmly");
  }
});
