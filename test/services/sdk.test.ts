import { EventEmitter } from "node:events";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { detectPizzaPiHost, requestApproval } from "../../src/kit/extension-sdk.ts";
import { splitSigils, withPlainSigils } from "../../src/protocol/sigils.ts";
import { needsYou, publish, replyOf, serveForAll, tool, until } from "../support/index.ts";

const AGENT = `import { requestApproval } from "@pizzapi/extension-sdk";
let api;
export default {
  extensions: [(pi) => { api = pi; pi.events.on("room:message", ({ text }) => pi.sendUserMessage("[Room] " + text)); }],
  customTools: [${tool("ask", "return JSON.stringify(await Promise.all(args.requests.map((one, at) => requestApproval(at % 2 ? api : api.events, one))))")}],
};`;

const DETECTOR = `import { detectPizzaPiHost, isPizzaPiHostInfo, onPizzaPiHost } from "@pizzapi/extension-sdk";
export default (pi) => {
  console.log("detected", isPizzaPiHostInfo(detectPizzaPiHost(pi.events)), detectPizzaPiHost(pi).capabilities.length);
  onPizzaPiHost(pi, ({ apiVersion }) => console.log("ready", apiVersion));
};`;

describe("in a session", () => {
  const it = serveForAll(
    { "index.ts": AGENT, ".pi/extensions/detector.ts": DETECTOR },
    { env: { PI_WEB_UNATTENDED_DIALOG_MS: "3000" } },
  );
  const ask = (session, ...requests) => session.send(`call ask ${JSON.stringify({ requests })}`);

  test("an extension detects the host while it loads, and hears of it once each time", async () => {
    await it.session.ask("/reload");
    expect((await it.session.log()).split("\n")).toEqual(["detected true 8", "ready 1", "detected true 8", "ready 1"]);
  });

  test("several approvals wait at once, written either way, with edits and custom actions", async () => {
    const session = await it.host.create();
    const stream = await session.stream();
    await ask(
      session,
      { title: "Plain", description: "Why", fields: [{ name: "To", value: ["a", 1] }], actions: ["approve", "later"] },
      { title: "Rich", message: "**Why**", fields: [{ key: "body", label: "Body", value: "Hi", editable: true }] },
      { title: "Dropped" },
    );
    const [plain, rich, dropped] = [
      await stream.request("approval"),
      await stream.request("approval"),
      await stream.request("approval"),
    ];
    expect(plain).toMatchObject({
      message: "Why",
      fields: [{ key: "To", label: "To", value: '[\n  "a",\n  1\n]' }],
      actions: [
        { id: "approve", style: "primary" },
        { id: "later", label: "Later" },
      ],
    });
    const refused = async (request, answer) =>
      (await session.post("/ui-response", { id: request.id, ...answer })).body.error.fields;
    expect(await refused(plain, { value: "reject" })).toEqual(["value"]);
    expect(await refused(plain, { value: "approve", edits: { To: "me" } })).toEqual(["edits.To"]);
    await session.answer(dropped, { cancelled: true });
    await session.answer(rich, { value: "approve", edits: { body: "Hello" } });
    await session.answer(plain, { value: "later" });
    expect(JSON.parse(replyOf(await stream.turn()).replace("tool said: ", ""))).toEqual([
      { action: "later", approved: false },
      { action: "approve", approved: true, edits: { body: "Hello" } },
      { action: "reject", approved: false },
    ]);
    stream.close();
  });

  test("with no tab open one waits in the needs-you list, and is then rejected, not unavailable", async () => {
    const session = await it.host.create();
    await ask(session, { title: "Anyone?" });
    expect(await until(async () => (await needsYou(it.host))[0])).toMatchObject({
      request: { method: "approval" },
      expiresAt: expect.any(String),
    });
    await until(async () => (await session.history()).includes('toolResult: [{"action":"reject","approved":false}]'));
  });

  test("a delivery is emitted under its type, and a listener may put it in its own words", async () => {
    const session = await it.host.create();
    await publish(it.host, "room:message", { text: "Hello" }, { target: { sessionId: session.id } });
    await until(async () => (await session.history()).at(-1) === "assistant: echo: [Room] Hello");
    expect(await session.history()).toHaveLength(2);
  });
});

test("with no host there is no way to ask", async () => {
  const bus = new EventEmitter();
  expect(detectPizzaPiHost(bus)).toBeUndefined();
  expect(await requestApproval(bus, { title: "Anyone?" })).toEqual({
    action: "unavailable",
    approved: false,
    unavailable: true,
  });
});

test("a sigil has a type, an id and params, and nothing else is one", () => {
  expect(splitSigils('a [[[PR:4/2 repo="x y" n=1]]] [[tag:]] [[1a:b]] [[a:b c]] [[a:[b]]]')).toEqual([
    "a [",
    { raw: '[[PR:4/2 repo="x y" n=1]]', type: "pr", id: "4/2", params: { repo: "x y", n: "1" } },
    "] ",
    { raw: "[[tag:]]", type: "tag", id: "", params: {} },
    " [[1a:b]] [[a:b c]] [[a:[b]]]",
  ]);
});

test("splitting loses no text", async () => {
  const text = fc
    .array(fc.constantFrom("[[", "]]", "[", "a", ":", " ", "=", '"', "\n", "[[a:b]]"))
    .map((parts) => parts.join(""));
  const property = fc.property(text, (one) => {
    expect(
      splitSigils(one)
        .map((part) => part.raw ?? part)
        .join(""),
    ).toBe(one);
  });
  await fc.assert(property, { seed: 3, numRuns: 500 });
});

test("code keeps its sigils", async () => {
  const markdown = "[[a:1]] ``x ` [[a:2]]``\n```js\n[[a:3]]\n```\n[[a:4]]\n~~~\n[[a:5]]";
  expect(await withPlainSigils(markdown, async ({ id }) => `#${id}`)).toBe(markdown.replace(/\[\[a:([14])]]/g, "#$1"));
});
