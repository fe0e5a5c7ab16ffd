import { expect, test } from "vitest";
import { expectAccessible, inChromium, openApp } from "../support/browser.ts";
import { agentWith, PNG, serveForAll, tool, until } from "../support/index.ts";

const tools = [
  tool(
    "slow",
    'onUpdate({ content: [{ type: "text", text: "half way" }] }); await new Promise((end) => { globalThis.release = end; }); return "all the way";',
  ),
  tool("fails", 'throw new Error("the tool broke");'),
  tool(
    "draw",
    `return { content: [{ type: "image", mimeType: "image/png", data: "${PNG}" }], details: { keepInlineImages: true } };`,
  ),
  tool("show", 'for (const spec of args.specs) kit.emitUi(onUpdate, spec); return "shown";'),
];
const extension = `(pi) => {
  const command = (name, handler) => pi.registerCommand(name, { handler });
  command("note", () => { for (const display of [false, { title: "A note" }]) pi.sendMessage({ customType: "note", content: display ? "*shown*" : "not for display", display }); });
  command("hide", () => { for (let at = 0; at < 100; at++) pi.sendMessage({ customType: "note", content: "x", display: false }); });
  command("ask", async (_, { ui }) => ui.notify([await ui.select("Pick", ["red", "blue"]), await ui.confirm("Sure?", "Really"), await ui.input("Name"), await ui.editor("Edit", "draft"), await ui.input("Skip")].join("|")));
  command("show", (_, { ui }) => { ui.setStatus("s", "a status"); ui.setWidget("w", ["a widget"]); ui.setTitle("A title"); ui.setEditorText("offered"); });
  pi.registerShortcut("ctrl+shift+e", { description: "Add a signature", handler: ({ ui }) => ui.pasteToEditor(" -- me") });
}`;
const builtin = (component, props) => ({ kind: "builtin", component, props });
const SPECS = [
  builtin("metric", { label: "m-label", value: 42, delta: "+m-delta", tone: "success" }),
  builtin("keyValue", { rows: [{ key: "kv-key", value: "kv-value" }] }),
  builtin("table", { columns: ["t-column"], rows: [[{ odd: "t-cell" }]], caption: "t-caption" }),
  builtin("alert", { tone: "warning", title: "a-title", message: "a-message" }),
  builtin("progress", { label: "p-label", value: 1 }),
  builtin("progress", { label: "p-label", value: 7, max: 10 }),
  builtin("card", { title: "c-title", body: "c-body", footer: "c-footer" }),
  builtin("codeBlock", { code: "cb_code", lang: "js" }),
  builtin("constructor", { x: "u-props" }),
  {
    kind: "sandbox",
    title: "s-title",
    root: {
      el: "box",
      style: { gap: "md" },
      children: [
        { el: "heading", text: "n-heading" },
        { el: "text", text: "n-text", style: { weight: "bold", tone: "danger" } },
        { el: "badge", text: "n-badge", style: { tone: "info" } },
        { el: "divider" },
        { el: "code", text: "n-code" },
        { el: "link", text: "n-link", href: "https://example.com/" },
        { el: "list", items: ["n-item"], ordered: true },
        { el: "keyValue", rows: [{ key: "n-key", value: "n-value" }] },
        { el: "table", columns: ["n-column"], rows: [["n-cell"]] },
        { el: "image", src: `data:image/png;base64,${PNG}`, alt: "a dot" },
        { el: "image", src: "https://example.com/a.png", alt: "n-remote" },
        Array.from({ length: 12 }).reduce((child) => ({ el: "box", children: [child] }), {
          el: "text",
          text: "too deep",
        }),
      ],
    },
  },
];

inChromium("the chat", () => {
  const shared = serveForAll({
    "index.ts": agentWith(
      { release: "() => release()" },
      { fields: `customTools: [${tools}], extensions: [${extension}]` },
    ),
    "notes.txt": "old line\n",
  });
  const open = async (options) => {
    const session = await shared.host.create();
    return { session, ...(await openApp(session, options)) };
  };

  test.each(["light", "dark"])(
    "shows Markdown, highlighted code and folded reasoning in the %s theme",
    async (colorScheme) => {
      const { page, say, button, sees, clipboard } = await open({ colorScheme });
      const text =
        "# Title\n\nSome **bold** &amp; `code`.\n\n| a | b |\n|---|--:|\n| 1 | 2 |\n\n- [x] done\n\n```js\nconst a = 'x'; // note\n```\n";
      shared.model.script.push({ reasoning: "my reasons", deltas: text.match(/[\s\S]{1,5}/g) });
      await say("go");
      await page.locator(".hljs-keyword", { hasText: "const" }).waitFor();
      expect(await page.locator(".markdown p").first().innerHTML()).toBe(
        "Some <strong>bold</strong> &amp; <code>code</code>.",
      );
      expect(await page.getByRole("cell").allTextContents()).toEqual(["1", "2"]);
      await button("Copy code").click();
      expect(await clipboard()).toBe("const a = 'x'; // note");
      await button("Copy reply").click();
      expect(await clipboard()).toBe(text);
      expect(await page.getByText("my reasons").count()).toBe(0);
      await button("Thought").click();
      await sees("my reasons");
      await expectAccessible(page);
    },
  );

  test("text from the model and from tools stays text, and fetches nothing", async () => {
    const { page, say, sees, session } = await open();
    const hostile = `<img src=x onerror="document.title='ran'"><script>document.title='ran'</script>

[js](javascript:alert(1)) [coded](java&#115;cript:alert(1)) [own](/agent-routes/release) [whole](${session.host.url}/agent-routes/release) [fine](https://example.com/)
![remote](https://example.com/track.png) ![local](/agent-routes/release) <b>inline</b> ${"> ".repeat(5)}end`;
    shared.model.script.push({ tool: "bash", args: { command: "echo '<img src=y>'; exit 1" } }, hostile);
    await say("<i>mine</i>");
    for (const text of ["<i>mine</i>", "<img src=y>", "<img src=x onerror", "<b>inline</b>"]) await sees(text);
    const conversation = page.getByRole("region", { name: "Conversation" });
    expect(await conversation.locator("img, script, i").count()).toBe(0);
    expect(await conversation.locator("a").evaluateAll((links) => links.map(({ href }) => href))).toEqual([
      "https://example.com/",
      "https://example.com/track.png",
    ]);
    const policy = (await session.host.get("/")).headers["content-security-policy"];
    expect(policy).toMatch(/^default-src 'none'; script-src 'self';/);
    expect(policy).not.toMatch(/unsafe|https?:|\*/);
  });

  test("a tool's card has its arguments, live output, duration, error, diff, image or file", async () => {
    const { page, say, button, sees, session } = await open();
    await say('call slow {"why":"testing"}');
    await sees("half way");
    await page.getByRole("img", { name: "Running" }).waitFor();
    await session.route("release");
    await sees("tool said: all the way");
    await button(/slow.*\d+(\.\d)? m?s/).click();
    await sees('"why"');

    await say("call fails");
    await page.locator(".output", { hasText: "the tool broke" }).waitFor();
    await say('call edit {"path":"notes.txt","edits":[{"oldText":"old","newText":"new"}]}');
    await page.locator(".added", { hasText: "new line" }).waitFor();
    expect(await page.locator(".removed").textContent()).toContain("old line");
    await say('call share_file {"path":"notes.txt"}');
    const [download] = await Promise.all([
      page.context().waitForEvent("page"),
      page.getByRole("link", { name: "notes.txt" }).click(),
    ]);
    await download.getByText("new line").waitFor();
    await page.bringToFront();
    await say("call draw");
    await button(/^draw/).click();
    await page.locator("img.picture").waitFor();
    await expectAccessible(page);
  });

  test("every UiSpec component and node is drawn, live and from history", async () => {
    const { page, say, sees } = await open({ viewport: { width: 1280, height: 1600 } });
    shared.model.script.push({ tool: "show", args: { specs: SPECS } }, "that is all");
    await say("go");
    for (const _view of ["live", "history"]) {
      await sees("that is all");
      await sees("n-cell");
      const drawn = (await page.locator(".emitted").allTextContents()).join(" ");
      for (const text of JSON.stringify(SPECS).match(/\b([a-z]{1,2}-[a-z]+|cb_code)\b/g)) expect(drawn).toContain(text);
      expect(drawn).not.toContain("too deep");
      expect(await page.locator("progress").evaluateAll((bars) => bars.map(({ value }) => value))).toEqual([7]);
      expect(await page.locator(".emitted img").evaluateAll((images) => images.map(({ alt }) => alt))).toEqual([
        "a dot",
      ]);
      await expectAccessible(page);
      await page.reload();
    }
  });

  test("custom messages and shell input are shown", async () => {
    const { page, say, sees } = await open();
    await say("/note ");
    await page.locator("figure", { hasText: "A note" }).locator("em").waitFor();
    await say("!!echo from the shell; exit 3");
    for (const text of [/^from the shell$/, "exit 3", "hidden from the model"]) await sees(text);
    expect(await page.getByText("not for display").count()).toBe(0);
  });

  test("each kind of dialog is answered, and one is still there after a refresh", async () => {
    const { page, say, button, sees } = await open();
    await say("/ask ");
    await page.getByRole("alertdialog", { name: "Pick" }).waitFor();
    await sees("Needs input");
    await page.reload();
    await button("blue").click();
    await button("Yes").waitFor();
    await expectAccessible(page);
    await page.keyboard.press("Enter");
    await button("No").click();
    await page.getByRole("textbox", { name: "Name" }).waitFor();
    await page.keyboard.type("Ada\n");
    await page.getByRole("textbox", { name: "Edit" }).fill("final");
    await button("Submit").click();
    await page.getByRole("textbox", { name: "Skip" }).press("Escape");
    await sees("blue|false|Ada|final|");
  });

  test("status, widgets, title, editor text and shortcuts come from extensions", async () => {
    const { page, box, say, sees } = await open();
    await say("/show ");
    await until(async () => (await box.inputValue()) === "offered");
    await box.fill("edited");
    await page.reload();
    for (const text of ["a status", "a widget"]) await sees(text);
    expect([await page.title(), await box.inputValue()]).toEqual(["A title · pi-web", "edited"]);
    await page.keyboard.press("Control+Shift+E");
    await until(async () => (await box.inputValue()) === "edited -- me");
    await page.keyboard.press("Control+/");
    await page.getByRole("dialog", { name: "Keyboard shortcuts" }).getByText("Add a signature").waitFor();
    await expectAccessible(page);
  });

  test("neither an extension nor another tab erases what was typed", async () => {
    const { page, box, session } = await open();
    const url = page.url();
    const holds = (text) => until(async () => (await box.inputValue()) === text);
    await box.fill("mine");
    await page.goto(new URL("/api/health", url).href);
    await session.post("/shortcuts", { key: "ctrl+shift+e" });
    await page.goto(url);
    await holds("mine -- me");
    await session.send("/show");
    await holds("offered\n\nmine -- me");

    const other = await page.context().newPage();
    await other.goto(url);
    await other.getByRole("textbox", { name: "Message" }).fill("");
    await page.reload();
    await holds("offered\n\nmine -- me");
  });

  test("history behind a page of hidden messages is reached", async () => {
    const session = await shared.host.create();
    await session.ask("the first");
    await session.send("/hide");
    await until(async () => (await session.messages()).length > 100);
    await (await openApp(session)).sees("echo: the first");
  });
});
