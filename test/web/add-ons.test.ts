import { expect, test } from "vitest";
import { expectAccessible, inChromium, openApp } from "../support/browser.ts";
import { serveForAll } from "../support/index.ts";

const LONG = `${"word ".repeat(80)}END`;
const AGENT = `import { requestApproval } from "pi-web-runner/extension-sdk";
let api;
const ask = (title) => requestApproval(api, { title, message: "To **everyone**", toolName: "mail", icon: "mail",
  fields: [
    { key: "to", label: "To", value: "a@example.com", editable: true },
    { key: "body", label: "Body", value: "Hello\\nall", editable: true, multiline: true },
    { key: "note", label: "Note", value: "${LONG}" },
  ],
  actions: [{ id: "reject", label: "Discard", style: "danger" }, { id: "approve", label: "Send it", style: "primary" }] });
export default {
  extensions: [(pi) => { api = pi; }],
  routes: [{ name: "ask", handler: () => Promise.all(["First", "Second", "Third"].map(ask)) }],
};`;

const PROVIDER = `let prompts = 0;
export default {
  id: "notes", capabilities: ["context", "metadata", "ui-panel"], init() {}, dispose() {},
  panel: { dir: "./page" },
  sidebarWidgets: [
    { id: "recent", label: "Recent", source: { type: "html", dir: "./page" } },
    { id: "gone", label: "Gone", source: { type: "html", dir: "./nowhere" } },
  ],
  sessionMetadataCards: [{ id: "stats", label: "Stats", source: { type: "api" } }],
  onBeforeAgentStart: () => [{ text: "Fact " + ++prompts, placement: "append", order: 7, summary: "A fact",
    referencedArtifacts: [{ id: "n1", type: "note", label: "Shopping" }] }],
  getSessionMetadata: () => ({ prompts }),
};`;

inChromium("approvals and providers", () => {
  const shared = serveForAll({
    "index.ts": AGENT,
    ".pizzapi/providers/notes/index.ts": PROVIDER,
    ".pizzapi/providers/notes/page/index.html": "<p>My notes</p>",
  });

  test("approvals wait in turn, take edits, and are not approved by a stray key", async () => {
    const { page, button, sees } = await openApp(shared.session);
    await button("notes").click();
    const decisions = shared.session.route("ask");
    const dialog = (name) => page.getByRole("alertdialog", { name });
    await sees("2 more waiting");
    await page.keyboard.press("Enter");
    await page.keyboard.press("Space");
    await dialog("First").getByLabel("To").press("Enter");
    expect(await dialog("First").locator("strong").textContent()).toBe("everyone");
    expect(await dialog("First").locator("dd").textContent()).toBe(LONG);
    await dialog("First").getByLabel("Body").fill("Bye\nall");
    await expectAccessible(page);
    await button("Send it").dblclick();
    await sees("1 more waiting");

    await page.getByRole("link", { name: "Needs you 2" }).click();
    await dialog("Third").getByRole("button", { name: "Discard" }).click();
    await dialog("Third").waitFor({ state: "hidden" });
    await button("Cancel").click();
    const [first, second, third] = await decisions;
    expect(first).toEqual({ action: "approve", approved: true, edits: { body: "Bye\nall" } });
    expect(second.approved).toBe(false);
    expect(third).toEqual({ action: "reject", approved: false });
  });

  test("a provider shows what it injected, its errors, and its card, widget and panel", async () => {
    const { page, button, say, sees } = await openApp(await shared.host.create());
    await page.getByRole("navigation").frameLocator("iframe[title=Recent]").getByText("My notes").waitFor();
    await button("Workbench").click();
    await page.getByRole("tab", { name: "Providers" }).click();
    await sees("nowhere has no index.html");
    await say("hello");
    for (const text of ["Fact 1", "A fact", "append, order 7", "Shopping"])
      await page.getByRole("region", { name: "Provider notes" }).getByText(text).waitFor();
    await page.getByRole("region", { name: "Stats" }).getByText("1", { exact: true }).waitFor();
    await button("notes").click();
    await page.frameLocator("iframe[title=notes]").getByText("My notes").waitFor();
    expect(await page.getByRole("link", { name: "Services" }).count()).toBe(0);
    await expectAccessible(page);
  });
});
