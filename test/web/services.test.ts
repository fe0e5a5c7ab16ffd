import { join } from "node:path";
import { expect, test } from "vitest";
import { expectAccessible, inChromium, openApp } from "../support/browser.ts";
import {
  agentWith,
  notesOf,
  ok,
  ROOT,
  serve,
  serveForAll,
  serviceFiles,
  serviceWith,
  until,
  untilService,
} from "../support/index.ts";

const AGENT = agentWith({ bump: "() => ++count", count: "() => count" }, { top: "let count = 0;" });
const SHOP = serviceWith(
  "shop",
  `options.announcePanel(Bun.serve({ port: 0, fetch({ url }) {
    const [, folder, id] = new URL(url).pathname.split("/");
    if (folder !== "item") return new Response("<p>The shop</p>", { headers: { "Content-Type": "text/html" } });
    note(id);
    return id === "none" ? new Response(null, { status: 404 })
      : Response.json({ title: "Item " + id, text: "item no. " + id, url: "pizzapi://panel/shop?item=" + id + "&sessionId=forged#top", image: "https://example.com/a.png" });
  } }).port);`,
);
const MODE = {
  id: "work",
  label: "Work",
  icon: "briefcase",
  workspace: "~/Desk",
  ui: {
    preset: "work",
    accent: "#ffee00",
    vocabulary: { session: "task" },
    composerPlaceholder: "What do you need done?",
    scheduled: true,
    home: { greeting: "Good day", suggestions: [{ label: "Daily report", icon: "sun", prompt: "Write my report" }] },
  },
};

inChromium("services", () => {
  const shared = serveForAll({
    "index.ts": AGENT,
    ...serviceFiles("shop", SHOP, {
      label: "Shop",
      icon: "store",
      panel: { placement: "right-top", launcher: { surface: "session-list" } },
      sigils: [
        { type: "item", label: "Item", icon: "package", resolve: "/item/{id}", aliases: ["sku"] },
        { type: "shelf", label: "Shelf" },
      ],
      sessionModes: [MODE],
    }),
  });
  async function open(options) {
    await untilService(shared.host, "shop");
    const session = await shared.host.create();
    const app = await openApp(session, options);
    const shop = async () => {
      await app.page.frameLocator("iframe[title=Shop]").getByText("The shop").waitFor();
      return app.page.frames()[1];
    };
    return { ...app, session, shop };
  }

  test("a click in a panel fires a trigger, which the agent answers with a sigil that resolves", async () => {
    const { session, model } = await serve(undefined, { source: join(ROOT, "examples/tickets") });
    model.script.push("Restart it, then close [[bug:1]].");
    const { page } = await openApp(session);
    const panel = page.frameLocator("iframe[title=Tickets]");
    await panel.getByLabel("Title").fill("Printer on fire");
    await panel.getByRole("button", { name: "Open a ticket" }).click();
    await page.locator(".text-row .sigil", { hasText: "#1 Printer on fire" }).waitFor();
    expect(JSON.stringify(model.requests[0].messages)).toContain("Suggest a first step for [[ticket:1]]");
    await expectAccessible(page);
  });

  test("a panel cannot call the API as the user, in its frame or in a tab of its own", async () => {
    const { host } = shared;
    const { page, button, shop, session } = await open();
    const paths = ["/agent-routes/bump", `${session.path}/agent-routes/bump`, "/api/sessions"];
    const call = (from) =>
      from.evaluate(async (all) => {
        const read = [];
        for (const path of all)
          for (const method of ["GET", "POST"])
            for (const mode of ["cors", "no-cors"]) {
              const init = { method, mode, credentials: "include", body: method === "POST" ? "{}" : undefined };
              if ((await fetch(path, init).catch(() => undefined))?.ok) read.push(`${method} ${path}`);
            }
        return read;
      }, paths);
    const effects = async () => [
      await host.session.route("count"),
      await session.route("count"),
      ok(await host.get("/api/sessions")).sessions.length,
    ];
    const before = await effects();

    await button("Open Shop").click();
    const frame = await shop();
    expect(await page.locator("iframe").getAttribute("sandbox")).not.toContain("allow-same-origin");
    const tab = await page.context().newPage();
    await tab.goto(frame.url());
    for (const [panel, owner] of [
      [frame, page],
      [tab, tab],
    ]) {
      expect(await call(panel)).toEqual([]);
      const answered = owner.waitForResponse((response) => response.request().isNavigationRequest());
      await panel.evaluate((action) => {
        const form = Object.assign(document.createElement("form"), { action, method: "POST", enctype: "text/plain" });
        document.body.appendChild(form).submit();
      }, paths[0]);
      expect([401, 403]).toContain((await answered).status());
    }
    expect(await effects()).toEqual(before);

    // The same calls do work from the app.
    expect(new Set(await call(page)).size).toBe(6);
    expect(await effects()).not.toEqual(before);
  });

  test("sigils are chips outside code, open their panel, and are copied as plain text", async () => {
    const { host, model } = shared;
    const { page, say, sees, button, shop, session, clipboard } = await open();
    const { promise: hold, resolve: release } = Promise.withResolvers();
    const rest = "` [[item:none]] [[odd:_x_]] *see [[shelf:a*b_c_]]* [[cost:1.5]] [[duration:3725]]";
    const labelled = ' [[tag:t label="Named" link=javascript:alert(1)]]';
    const fenced = "\n\n```\n[[item:3]]\n```";
    model.script.push({ deltas: ["[[sku:1]] and `[[item:2]] ", rest + labelled + fenced], hold });
    await say("go");
    const chips = page.locator(".sigil");
    await sees("Item 1");
    expect(await chips.allTextContents()).toEqual(["Item 1"]);
    release();
    await button("Copy reply").click();
    await expect
      .poll(clipboard)
      .toBe(`item no. 1 and \`[[item:2]] \` [[item:none]] [[odd:_x_]] *see a*b_c_* $1.50 1h 2m Named${fenced}`);
    await expect.poll(() => chips.allTextContents()).toEqual(["Item 1", "a*b_c_", "$1.50", "1h 2m", "Named"]);
    expect(await page.locator(".markdown em").allTextContents()).toEqual(["see a*b_c_"]);
    expect(await page.locator(".markdown :is(a, img)").count()).toBe(0);
    expect(await notesOf(host, "shop")).toEqual(["1", "none"]);

    await button("Item 1").click();
    const { searchParams, hash } = new URL((await shop()).url());
    expect([searchParams.get("item"), searchParams.getAll("sessionId"), hash]).toEqual(["1", [session.id], "#top"]);
    await expectAccessible(page);
  });

  test("an action sends its label, only from the last message, and never a command", async () => {
    const { page, say, sees, button } = await open();
    shared.model.script.push('[[action:choose question="Which?" options="red,!ls"]]', "[[action:input question=Why?]]");
    await say("go");
    await button("red").click({ trial: true });
    expect(await button("!ls").isDisabled()).toBe(true);
    await button("red").click();
    await page.locator(".bubble", { hasText: /^red$/ }).waitFor();
    await page.getByRole("textbox", { name: "Why?" }).fill("It is warm");
    await button("Reply").click();
    await sees("echo: It is warm");
    await page.reload();
    await button("Shop").waitFor();
    expect(await button("red").isDisabled()).toBe(true);
  });

  test("a frame outlasts a new signature, and loads again when its service does", async () => {
    const { page, button, shop } = await open();
    await page.clock.install();
    await page.reload();
    const skipUntil = (isDone) => until(() => page.clock.fastForward(5000).then(isDone));
    await button("Shop").click();
    const frame = await shop();
    await frame.evaluate(() => document.body.append("Kept"));
    // The real answer, as if it had been signed later.
    await page.route("**/api/sessions/*/services", async (route) => {
      const json = await (await route.fetch()).json();
      Object.assign(json.panels[0], { url: `${json.panels[0].url}&signed=later`, label: "Store" });
      await route.fulfill({ json });
    });
    await skipUntil(() => button("Close Store").isVisible());
    expect(await frame.locator("body").textContent()).toContain("Kept");
    ok(await shared.host.post("/api/services/shop/reload"));
    await skipUntil(() => frame.isDetached());
    await page.frameLocator("iframe").getByText("The shop").waitFor();
    await page.unrouteAll({ behavior: "ignoreErrors" });
  });

  test("a mode gives its words, colour and suggestions, and hides the workbench", async () => {
    const { page, box, button, sees, say } = await open();
    await button("Workbench").waitFor();
    await button("New task").click();
    await sees("Good day");
    await button("Daily report").click();
    expect(await box.inputValue()).toBe("Write my report");
    expect(await box.getAttribute("placeholder")).toBe("What do you need done?");
    expect(await button("Workbench").count()).toBe(0);
    await page.getByRole("searchbox", { name: "Search tasks" }).waitFor();
    expect(await page.locator(".empty h2").evaluate((title) => getComputedStyle(title).color)).toMatch(/^oklch\(0.47 /);
    await expectAccessible(page);
    await page.emulateMedia({ colorScheme: "dark" });
    await expectAccessible(page);
    await say('call read {"path":"nowhere"}');
    await sees("tool said");
    expect(await page.locator(".tool-row .aside > button").getAttribute("aria-expanded")).toBe("false");
    await button("New session").click();
    await button("Workbench").waitFor();
    expect(await page.locator("html").getAttribute("data-accent")).toBe(null);
  });

  test("the Services page shows each service, and reloads and rescans", async () => {
    const { host, machine } = shared;
    const { page, button, sees } = await open({ viewport: { width: 390, height: 800 }, colorScheme: "dark" });
    await button("Shop").click();
    await button("Close Shop").click();
    await button("Show sessions").click();
    await page.getByRole("link", { name: "Services" }).click();
    await sees("[[item:…]]");
    const { pid } = await untilService(host, "shop");
    await button("Reload Shop").click();
    await untilService(host, "shop", (now) => now.status === "running" && now.pid !== pid);
    await button("Log").click();
    await sees('note "disposed"');
    machine.write({
      ...serviceFiles("broken", serviceWith("broken", 'throw new Error("no key");')),
      ".pizzapi/services/bad/manifest.json": "{",
    });
    await button("Rescan").click();
    await sees(/bad.manifest\.json/);
    await sees("no key");
    await expectAccessible(page);
    expect(await page.getByRole("main").evaluate((main) => main.scrollWidth - main.clientWidth)).toBe(0);
  });
});
