import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectAccessible, inChromium, openApp } from "../support/browser.ts";
import { agentWith, ROOT, refusal, serve, tool, until } from "../support/index.ts";

const double = tool(
  "double",
  'kit.emitUi(onUpdate, { kind: "builtin", component: "card", props: { title: "emitted" } }); return "got " + args.n * 2;',
).replace("properties: {}", 'properties: { n: { type: "number" } }, required: ["n"]');
const tally =
  '(pi) => kit.createSurface(pi, { domain: "tally", initialState: 0, commands: { add: ({ by }, { setState, get }) => { setState((n) => n + by); return "now " + get(); } } })';
const agent = (more = "") =>
  agentWith(
    { echo: "({ query, body }) => ({ query, body })" },
    {
      top: 'console.log("an info"); console.error("an error");',
      fields: `systemPrompt: "THE PROMPT", customTools: [${double}], extensions: [${tally}], ${more}`,
    },
  );

inChromium("the workbench", () => {
  async function open(tab, files = agent(), options = undefined) {
    const served = await serve(files, options);
    const app = await openApp(served.session);
    await app.button("Workbench").click();
    await app.page.getByRole("tab", { name: tab }).click();
    return { ...served, ...app };
  }

  test("tries a route, and copies it as a curl line that works", async () => {
    const { machine, page, button, sees, clipboard } = await open("Routes");
    await button(/^echo/).click();
    await page.getByLabel("Method").selectOption("POST");
    await page.getByLabel("Query").fill("a=b c");
    await page.getByLabel("Body").fill("{");
    await button("Send request").click();
    for (const text of [/^400$/, "INVALID_BODY"]) await sees(text);
    const body = { text: "it's $(fine)" };
    await page.getByLabel("Body").fill(JSON.stringify(body));
    await button("Send request").click();
    for (const text of [/^200$/, /^\d+ ms$/]) await sees(text);
    await expectAccessible(page);
    await button("Copy as curl").click();
    const { stdout } = await machine.run(["sh", "-c", await clipboard()]).exited;
    expect(JSON.parse(stdout)).toEqual({ query: { a: "b c" }, body });
    await button("Close the workbench").click();
    expect(await page.getByRole("tab").count()).toBe(0);
  });

  test("shows live state, edits a key without overwriting the agent, and runs a surface command", async () => {
    const { page, session, button, sees } = await open("State");
    await session.post("/state", { key: "colour", value: "red" });
    await button(/^colour "red"/).click();
    await page.getByLabel("Value").fill('"green"');
    await session.post("/state", { key: "colour", value: "blue" });
    await button("Save").click();
    await sees("has changed, and is now at rev 1");
    await button(/load rev 1/).click();
    await page.getByLabel("Value").fill('"green"');
    await button("Save").click();
    await button(/^colour "green" rev 2/).waitFor();

    await page.getByLabel("Arguments").fill('{"by":41}');
    await button("Run command").click();
    for (const text of ["now 41", /^41$/]) await sees(text);
    await expectAccessible(page);
  });

  test("shows the prompt, tools, skills and extensions, and runs a tool with no model", async () => {
    const files = { "index.ts": agent(), ".pi/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies up\n---\n" };
    const { page, session, model, button, sees } = await open("Agent", files);
    await button("System prompt").click();
    for (const text of ["THE PROMPT", /^Tidies up$/, "/surface:tally"]) await sees(text);
    await button(/^double/).click();
    await sees('"required"');
    await page.getByLabel("Arguments").fill("{}");
    await button("Run tool").click();
    await sees(/Validation failed/);
    await page.getByLabel("Arguments").fill('{"n":21}');
    await button("Run tool").click();
    for (const text of ["got 42", "emitted"]) await sees(text);
    await expectAccessible(page);
    expect([model.requests, await session.history()]).toEqual([[], []]);
  });

  test("filters the log, notes each reload, and shows a load error until it is fixed", async () => {
    const { machine, page, sees, seesNo } = await open("Logs", agent(), { args: ["--watch"] });
    await sees("an info");
    await page.getByLabel("Lowest level").selectOption("error");
    await seesNo("an info");
    await sees("an error");

    machine.write("\nconst broken = ;");
    const overlay = page.getByRole("alert", { name: "Load error" });
    for (const text of ["Unexpected token", "index.ts:2", "2 | const broken = ;"])
      await overlay.getByText(text).waitFor();
    await expectAccessible(page);
    machine.write(agent());
    await sees(/Reloaded in \d+/);
    await overlay.waitFor({ state: "hidden" });
  });

  test("the state example's counter is changed by person and agent, beside the chat and as a full page", async () => {
    const { session } = await serve(undefined, { source: join(ROOT, "examples/state") });
    const { page, say, button } = await openApp(session);
    const panel = page.frameLocator("iframe");
    const counts = (count) => panel.locator("output", { hasText: new RegExp(`^${count}$`) }).waitFor();
    await session.post("/state", { key: "count", value: 10 });
    await counts(10);
    await panel.getByRole("button").click();
    await counts(11);
    await say("call increment");
    await counts(12);
    await button("Open as a full page").click();
    await page.reload();
    await counts(12);
    expect(page.url()).toMatch(/\/panel$/);
  });

  test("a panel that wakes its session keeps what is in it", async () => {
    const html =
      '<!doctype html><input><script type="module">globalThis.client = await import("./pi-web.js"); document.body.append("ready");</script>';
    const files = { "index.ts": agent('panel: "./panel"'), "panel/index.html": html };
    const { host, session } = await serve(files, { args: ["--max-idle", "1"] });
    const { page } = await openApp(session);
    const panel = page.frameLocator("iframe");
    await panel.getByText("ready").waitFor();
    await panel.locator("input").fill("typed");
    await host.create();
    await page
      .getByRole("navigation")
      .getByRole("link", { name: /Asleep/ })
      .waitFor();
    const relinked = page.waitForResponse("**/panel");
    expect(await page.frames()[1].evaluate(() => globalThis.client.route("echo", { body: 1 }))).toMatchObject({
      body: 1,
    });
    await (await relinked).finished();
    await page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 300)));
    expect(await panel.locator("input").inputValue()).toBe("typed");
  });

  test("a panel reaches its session's state, surfaces and routes, and nothing else", async () => {
    const html =
      '<!doctype html><script type="module">globalThis.client = await import("./pi-web.js"); document.body.append("one");</script><body>';
    const files = {
      "index.ts": agent('panel: "./panel"'),
      "panel/index.html": html,
      "panel/.secret": "x",
      ".pi/web/index.tsx": "",
    };
    const { machine, host, session } = await serve(files, { args: ["--watch"] });
    const { page } = await openApp(session);
    await page.frameLocator("iframe").getByText("one").waitFor();
    const results = await page.frames()[1].evaluate(async () => {
      const { state, surface, route } = globalThis.client;
      const attempt = (action) => Promise.try(action).catch((error) => `refused ${error.code ?? ""}`.trim());
      return [
        await state.set("a", 1),
        await attempt(() => state.set("a", 2, { rev: 5 })),
        await surface("tally").run("add", { by: 2 }),
        await route("echo", { query: { q: "1" }, body: [1] }),
        await attempt(() => surface("..").run("messages", { message: "escaped" })),
        await attempt(() => fetch("/api/sessions", { credentials: "include" })),
        await attempt(() => parent.document.title).then((result) => result.split(" ")[0]),
      ];
    });
    expect(results).toEqual([
      0,
      "refused STALE_REV",
      "now 2",
      { query: { q: "1" }, body: [1] },
      "refused",
      "refused",
      "refused",
    ]);
    expect(await session.log()).toContain(".pi/web is not shown");

    const base = (await session.get("/panel")).body.url.replace("index.html", "");
    symlinkSync(join(machine.agentDir, "index.ts"), join(machine.agentDir, "panel/link.txt"));
    for (const path of ["..%2Findex.ts", ".secret", "link.txt"])
      expect(refusal(await host.get(base + path))).toBe("404 NOT_FOUND");
    expect(refusal(await host.get(`${base.replace(session.id, (await host.create()).id)}index.html`))).toBe(
      "401 INVALID_SIGNATURE",
    );

    machine.write({ "panel/index.html": html.replace("one", "two") });
    await until(() =>
      page
        .frameLocator("iframe")
        .getByText("two")
        .count()
        .catch(() => 0),
    );
  });
});
