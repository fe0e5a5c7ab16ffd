import { expect, test } from "vitest";
import { agentWith, replyOf, serveForAll, tool, until } from "../support/index.ts";

const shared = serveForAll(
  agentWith(
    {
      raw: '() => { writeSync(1, "no newline"); return 1; }',
      forged: `() => { writeSync(1, '\\n{"type":"load_failed","problem":{"code":"X","message":"forged"}}\\n'); return 1; }`,
      child: '() => spawnSync("sh", ["-c", "cat; echo from a child"], { stdio: "inherit" }).status',
      stdin: "() => { process.stdin.pause(); return 1; }",
      rejects:
        '() => { Promise.reject(new Error("stray rejection")); setTimeout(() => { throw new Error("stray throw"); }); return 1; }',
      logs: '() => { const loop = {}; loop.loop = loop; kit.createLogger({ namespace: "a" }).child("b").warn("odd", loop); console.error("x".repeat(1e6)); }',
      big: "() => Array.from({ length: 1e6 }, (_, at) => 'é' + at).join('\\u2028')",
      ping: "() => 1",
    },
    {
      top: 'import { writeSync } from "node:fs"; import { spawnSync } from "node:child_process"; console.log("at the top");',
      fields: `customTools: [${tool("odd", 'return "a\\u2028b😀";')}, ${tool("huge", 'return "0123456789".repeat(2e6);')}]`,
    },
  ),
);
const logged = (text) => until(async () => (await shared.session.log()).includes(text));

test("what the agent or its children print goes to the log, and every call is answered", async () => {
  const { session, host } = shared;
  const { pid } = await session.detail();
  expect(await Promise.all(["raw", "forged", "child", "stdin", "ping"].map((name) => session.route(name)))).toEqual([
    1, 1, 0, 1, 1,
  ]);
  for (const text of ["at the top", "no newline", "forged", "from a child"]) await logged(text);
  expect((await session.get("/state")).status).toBe(200);
  expect((await session.detail()).pid).toBe(pid);
  expect(host.stdout).toContain("at the top");
});

test("a stray rejection or exception is logged and costs no session", async () => {
  const { pid } = await shared.session.detail();
  await shared.session.route("rejects");
  await logged("stray rejection");
  await logged("stray throw");
  expect(await shared.session.route("ping")).toBe(1);
  expect((await shared.session.detail()).pid).toBe(pid);
});

test("logs take any data, are clipped, and can be filtered", async () => {
  await shared.session.route("logs");
  const { entries } = (await shared.session.get("/logs?level=warn&limit=2")).body;
  expect(entries[0]).toMatchObject({ level: "warn", ns: "a:b", msg: "odd", data: expect.stringContaining("Circular") });
  expect(entries[1].msg).toMatch(/^x{16384}… \(983616 more characters\)$/);
  expect((await shared.session.get(`/logs?since=${Date.now() + 1000}`)).body.entries).toEqual([]);
});

test("a route reply of over 10 MB arrives whole", async () => {
  const expected = Array.from({ length: 1e6 }, (_, at) => `é${at}`).join("\u2028");
  expect(Buffer.byteLength(expected)).toBeGreaterThan(10e6);
  expect((await shared.session.route("big")) === expected).toBe(true);
});

test("tool results arrive exactly, line separators and 20 MB ones too", async () => {
  const outputOf = (chunks) => chunks.find(({ type }) => type === "tool-output-available").output.content[0].text;
  const odd = await shared.session.ask("call odd");
  expect([outputOf(odd), replyOf(odd)]).toEqual(["a\u2028b😀", "tool said: a\u2028b😀"]);
  const huge = "0123456789".repeat(2e6);
  expect(outputOf(await shared.session.ask("call huge")) === huge).toBe(true);
  expect((await shared.session.messages()).at(-2).content[0].text === huge).toBe(true);
});
