import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectAccessible, inChromium, newProfile, openApp } from "../support/browser.ts";
import { fillHistory, openSession } from "../support/chromium.ts";
import { agentWith, serve, TOKEN, until, writeFiles } from "../support/index.ts";

const AGENT = agentWith({});
const never = new Promise(() => {});

inChromium("sessions in the app", () => {
  test("the app asks to be signed in, then goes straight to the default session", async () => {
    const { host, session } = await serve(AGENT);
    const page = await (await newProfile()).newPage();
    await page.goto(host.url);
    await page.getByLabel("Token").fill("wrong");
    await page.keyboard.press("Enter");
    await page.getByText("That token is wrong.").waitFor();
    await expectAccessible(page);
    await page.getByLabel("Token").fill(TOKEN);
    await page.keyboard.press("Enter");
    await page.waitForURL(`${host.url}/s/${session.id}`);
    await page.getByText("Send a message to begin.").waitFor();
  });

  test("a stream that goes silent says Reconnecting, and carries on once it is heard again", async () => {
    const { session } = await serve(AGENT);
    const profile = await newProfile();
    await profile.clock.install();
    let isSilent = false;
    const { promise: heard, resolve: speak } = Promise.withResolvers();
    await profile.routeWebSocket(/stream/, async (socket) => {
      if (isSilent) await heard;
      socket.connectToServer().onMessage((message) => isSilent || socket.send(message));
    });
    const page = await openSession(profile, session);
    isSilent = true;
    await session.ask("unheard");
    await profile.clock.fastForward(36_000);
    await page.getByText("Reconnecting").waitFor();
    isSilent = false;
    speak();
    await page.getByText("echo: unheard").waitFor();
    await page.getByText("Reconnecting").waitFor({ state: "hidden" });
  });

  test("earlier messages are read unasked while there is nothing to scroll", async () => {
    const { session } = await serve(AGENT);
    await fillHistory(session, 70);
    const { sees } = await openApp(session, { viewport: { width: 900, height: 9000 } });
    await sees("echo: first");
  });

  test("--open hands the link to the browser", async () => {
    const { machine, host } = await serve(AGENT);
    await host.stop();
    writeFiles(machine.root, { browser: `#!/bin/sh\necho "$1" > "${machine.root}/opened"\n`, opened: "" });
    await machine.run(["chmod", "+x", join(machine.root, "browser")]).exited;
    const next = await machine.serve(undefined, { args: ["--open"], env: { BROWSER: join(machine.root, "browser") } });
    expect(await until(() => readFileSync(join(machine.root, "opened"), "utf8"))).toBe(`${next.url}/?token=${TOKEN}\n`);
  });

  test("are made, found, renamed, exported and deleted, each with its URL and live status", async () => {
    const { host, session, model } = await serve(AGENT, { args: ["--max-idle", "1"] });
    await session.ask("about ```apples```");
    const { page, say, button, sees } = await openApp(session);
    const entry = (name) => page.getByRole("navigation").getByRole("link", { name });
    const fromMenu = async (name) => {
      await button("Session menu").click();
      await page.getByRole("menuitem", { name }).click();
    };

    await button("New session").click();
    await sees("Send a message to begin.");
    await entry(/apples.*Asleep/).waitFor();
    model.script.push({ deltas: ["..."], hold: never });
    await say("about pears");
    await entry(/pears.*Working/).waitFor();
    await page.getByRole("heading", { name: "about pears" }).waitFor();
    await fromMenu("Rename");
    await page.getByRole("textbox", { name: "Name" }).fill("Fruit <b>");
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: "Fruit <b>" }).waitFor();

    await page.getByLabel("Search sessions").fill("APPLES");
    await entry(/Fruit/).waitFor({ state: "hidden" });
    await entry(/apples/).click();
    await page.waitForURL(`**/s/${session.id}`);
    for (const [name, text] of [
      ["Export as Markdown", "## You\n\nabout ```apples```\n\n## Agent"],
      ["Export pi's transcript", '{"type":"session"'],
    ]) {
      const [download] = await Promise.all([page.waitForEvent("download"), fromMenu(name)]);
      expect(readFileSync(await download.path(), "utf8")).toContain(text);
    }

    await page.goBack();
    await sees("about pears");
    const url = page.url();
    await fromMenu("Delete");
    await expectAccessible(page);
    await button("Delete").click();
    await page.waitForURL(`**/s/${session.id}`);
    expect((await host.get("/api/sessions")).body.sessions).toHaveLength(1);
    await page.goto(url);
    await sees("There is no such session");
  });

  test("the picker starts another source, and says what that runs and why it failed", async () => {
    const { machine, session } = await serve(AGENT);
    writeFiles(join(machine.cwd, "other"), { "index.ts": AGENT });
    const { page, button, sees } = await openApp(session);
    await button("Another agent…").click();
    await sees("Its entry file runs on the host");
    await page.getByLabel("Folder or git source").fill("./missing");
    await button("Start").click();
    await sees("missing does not exist");
    await page.getByLabel("Folder or git source").fill("./other");
    await button("Start").click();
    await page.getByRole("heading", { name: "other" }).waitFor();
  });

  test("with no model it says how to add one and keeps the message; with the offline one it says so", async () => {
    const { machine, host, session } = await serve(AGENT, { withModel: false });
    const { box, say, sees } = await openApp(session);
    await sees("No model is configured.");
    await say("kept");
    await until(async () => (await box.inputValue()) === "kept");
    await host.stop();
    await sees("Reconnecting");
    await machine.serve(undefined, { args: ["--stub", "--port", new URL(host.url).port] });
    await sees("Offline model.");
    await box.press("Enter");
    await sees("You said: kept");
  });

  test("a provider's error, an interrupted turn, a crash and a stop each come with a next step", async () => {
    const crash =
      '(pi) => pi.on("session_start", () => { if (state.get("crash")) setTimeout(() => process.exit(1), 600); })';
    const { session, model } = await serve(agentWith({}, { fields: `extensions: [${crash}]` }));
    const { page, say, button, sees, seesNo } = await openApp(session);
    model.script.push({ status: 401 });
    await say("go");
    await sees("The model's provider returned an error.");
    await expectAccessible(page);
    model.script.push({ deltas: ["begun"], hold: never });
    await button("Try again").click();
    await sees("begun");
    process.kill((await session.detail()).pid, "SIGKILL");
    await sees("The last turn was interrupted.");
    await button("Continue").click();
    await sees("echo: Continue.");
    await seesNo("The last turn was interrupted.");

    await session.stop();
    await sees("This session is stopped.");
    await button("Resume").click();
    await seesNo("This session is stopped.");
    await session.post("/state", { key: "crash", value: true });
    await session.post("/reload");
    await button("Start it again").waitFor({ timeout: 60_000 });
    await page.getByRole("navigation").getByText("Error").waitFor();
  });

  test("with eight tabs open a message is sent, and each tab sees it", async () => {
    const { session } = await serve(AGENT);
    const profile = await newProfile();
    const pages = [];
    for (let tab = 0; tab < 8; tab++) pages.push(await openSession(profile, session));
    await pages[7].getByRole("textbox", { name: "Message" }).fill("to all");
    await pages[7].keyboard.press("Enter");
    for (const page of pages) await page.getByText("echo: to all").waitFor();
    expect(await session.history()).toHaveLength(2);
  });

  test("a stream that stalls without closing catches up when the tab is shown again, without WebSockets too", async () => {
    const { session } = await serve(AGENT);
    const profile = await newProfile();
    let mode = "passing";
    await profile.routeWebSocket(/stream/, (socket) => {
      socket.connectToServer().onMessage((message) => mode === "passing" && socket.send(message));
    });
    // As behind a proxy that passes no WebSocket: it closes without having opened.
    await profile.addInitScript(() => {
      const Real = WebSocket;
      globalThis.WebSocket = new Proxy(Real, {
        construct: (_, [url]) =>
          globalThis.isBlocked
            ? Object.assign(new EventTarget(), { close() {}, addEventListener: (_type, end) => end() })
            : new Real(url),
      });
    });
    const page = await openSession(profile, session);
    mode = "stalled";
    await session.ask("missed");
    expect(await page.locator(".row").count()).toBe(0);
    await page.evaluate(() => {
      globalThis.isBlocked = true;
      document.dispatchEvent(new Event("visibilitychange"));
    });
    await page.getByText("echo: missed").waitFor();
    await session.ask("live");
    await page.getByText("echo: live").waitFor();
    await until(async () => (await page.locator(".row").count()) === 4);
  });

  test.each([
    ["within the first page", 400, /^Question 49[6-8]\d$/],
    ["by many pages", 1500, /^Question 4[0-7]\d\d$/],
  ])("of 5,000 messages, the view stays put during a reply when scrolled up %s", async (_, pixels, reached) => {
    const { session, model } = await serve(AGENT);
    await fillHistory(session, 5000);
    const { page, box, button, sees } = await openApp(session);
    await sees("Answer 4997");
    expect(await page.locator(".row").count()).toBeLessThan(60);

    await page.locator(".scroller").hover();
    await until(async () => {
      await page.mouse.wheel(0, -pixels);
      return page.getByText(reached).count();
    });
    const view = () =>
      page
        .locator(".row")
        .evaluateAll((rows) =>
          rows.map((row) => [row.textContent, Math.round(row.getBoundingClientRect().y)]).find(([, y]) => y > 100),
        );
    let before = [];
    await until(async () => {
      const last = before;
      await page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 300)));
      before = await view();
      return String(last) === String(before);
    });

    model.script.push({ deltas: [...Array.from({ length: 3000 }, (_, at) => `word${at} `), "THE END"] });
    await Promise.all([session.ask("go"), box.pressSequentially("typed while it streams")]);
    await button("Stop").waitFor({ state: "hidden" });
    expect([await view(), await box.inputValue()]).toEqual([before, "typed while it streams"]);
    await button("Go to the latest").click();
    await sees("THE END");
    await until(() =>
      page.locator(".scroller").evaluate((one) => one.scrollHeight - one.scrollTop - one.clientHeight < 30),
    );
  });
});
