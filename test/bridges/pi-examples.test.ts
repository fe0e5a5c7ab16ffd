import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, replyOf, serveForAll, until, writeFiles } from "../support/index.ts";

const EXAMPLES = join(ROOT, "node_modules/@earendil-works/pi-coding-agent/examples/extensions");
const shared = serveForAll(`export default ({ env }) => ({ extensions: JSON.parse(env.EXTENSIONS ?? "[]") });`);

function needsPackages(name) {
  const manifest = join(EXAMPLES, name, "package.json");
  return existsSync(manifest) && Object.keys(JSON.parse(readFileSync(manifest, "utf8")).dependencies ?? {}).length > 0;
}

async function start(...names) {
  const env = { EXTENSIONS: JSON.stringify(names.map((name) => join(EXAMPLES, name))) };
  const session = await shared.host.create({ env, cwd: writeFiles(join(shared.machine.root, names[0]), {}) });
  return { session, stream: await session.stream() };
}

const names = readdirSync(EXAMPLES).filter((name) => !name.endsWith(".md") && !needsPackages(name));

test("there are examples to load", () => {
  expect(names.length).toBeGreaterThan(70);
});

test.each(names)("%s loads", async (name) => {
  const { session } = await start(name);
  const { entries } = (await session.get("/logs?level=warn")).body;
  // One example watches a file that its user is meant to create first.
  expect(entries.filter(({ ns, msg }) => ns !== "runner:notify" && !msg.includes("agent-trigger.txt"))).toEqual([]);
  await session.stop();
});

test("permission-gate asks before a dangerous command, and obeys", async () => {
  const { session, stream } = await start("permission-gate.ts");
  for (const [value, reply] of [
    ["No", "Blocked by user"],
    ["Yes", "removed"],
  ]) {
    await session.send('call bash {"command":"rm -r nothing; echo removed"}');
    await session.answer(await stream.request("select"), { value });
    expect(replyOf(await stream.turn())).toContain(reply);
  }
});

test("todo keeps its list in the transcript, through a reload and a fork", async () => {
  const { session, stream } = await start("todo.ts");
  const todo = async (args) => replyOf(await session.ask(`call todo ${JSON.stringify(args)}`));
  await todo({ action: "add", text: "milk" });
  await todo({ action: "add", text: "tea" });
  await session.post("/reload");
  expect(await todo({ action: "list" })).toMatch(/milk[\s\S]*tea/);
  await session.post("/fork", { entryId: (await session.get("/fork-messages")).body.messages[1].entryId });
  expect(await todo({ action: "list" })).toMatch(/milk$/);
  await session.ask("/todos");
  expect((await stream.request("notify")).message).toContain("requires interactive mode");
});

test("send-user-message starts a turn, and steers and follows up a running one", async () => {
  const { session, stream } = await start("send-user-message.ts");
  const { promise: hold, resolve } = Promise.withResolvers();
  shared.model.script.push({ deltas: ["first"], hold });
  await session.send("/ask one");
  await stream.chunk("text-delta");
  await session.send("/followup three");
  await session.send("/steer two");
  await stream.control("queue", ({ steering, followUp }) => steering.length + followUp.length === 2);
  resolve();
  expect(replyOf(await stream.turn())).toBe("firstecho: twoecho: three");
  expect(replyOf(await session.ask("/askwith four"))).toContain("User request: four");
});

test("rpc-demo shows every kind of request", async () => {
  const { session, stream } = await start("rpc-demo.ts");
  expect((await stream.request("setTitle")).title).toBe("pi RPC Demo");
  expect((await stream.request("setWidget")).widgetLines).toHaveLength(2);
  for (const [message, method, answer, notice] of [
    ['call bash {"command":"sudo true"}', "select", { value: "Block" }, "Command blocked by user"],
    ["/rpc-input", "input", { value: "abc" }, "You entered: abc"],
    ["/rpc-editor", "editor", { cancelled: true }, "Editor cancelled"],
    ["/new", "confirm", { confirmed: false }, "Clear cancelled"],
  ]) {
    await session.send(message);
    await session.answer(await stream.request(method), answer);
    expect((await stream.request("notify")).message).toBe(notice);
    await stream.turn();
  }
  await stream.request("setStatus", ({ statusText }) => statusText === "Turn 2 done");
  await session.send("/rpc-prefill");
  expect((await stream.request("set_editor_text")).text).toContain("rpc-demo");
  await session.send("/new");
  await session.answer(await stream.request("confirm"), { confirmed: true });
  await stream.request("setTitle", ({ title }) => title === "pi RPC Demo (new session)");
  await until(async () => (await session.history()).length === 0);
});
