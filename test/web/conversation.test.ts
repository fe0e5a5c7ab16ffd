import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { inChromium, newProfile, openApp } from "../support/browser.ts";
import { openSession } from "../support/chromium.ts";
import { agentWith, ok, serveForAll, serviceFiles, serviceWith, until } from "../support/index.ts";

const docked = (id, placement) => ({
  ...serviceFiles(id, serviceWith(id), { panel: { dir: "./page", placement } }),
  [`.pizzapi/services/${id}/page/index.html`]: `<p>In ${id}</p>`,
});

inChromium("a conversation and what surrounds it", () => {
  const shared = serveForAll({
    "index.ts": agentWith({}),
    ...docked("lower", "left-bottom"),
    ...docked("upper", "left-top"),
    ...docked("banner", "center-top"),
  });

  test("a named token's messages show its name, and revoking it brings the sign-in form", async () => {
    const { host, model } = shared;
    const session = await host.create();
    const { token } = ok(await host.post("/api/tokens", { name: "ana" }));
    const page = await (await newProfile()).newPage();
    // With the app's polling cut off, only the stream can learn of the revocation.
    const polling = (url) => url.pathname.startsWith("/api/") && !url.pathname.endsWith("/stream");
    await page.goto(`${host.url}/s/${session.id}?token=${token}`);
    await session.ask("from the host");
    const { promise: hold, resolve: release } = Promise.withResolvers();
    model.script.push({ deltas: ["Hello", " Ana"], hold });
    await page.getByRole("textbox", { name: "Message", exact: true }).fill("from me");
    await page.keyboard.press("Enter");
    await page.getByText("Hello").waitFor();
    expect(await page.locator(".sender").allTextContents()).toEqual(["ana"]);
    release();
    await page.reload();
    await page.getByText("Hello Ana").waitFor();
    expect(await page.locator(".sender").allTextContents()).toEqual(["ana"]);
    await page.route(polling, (route) => route.abort());
    ok(await host.request("DELETE", "/api/tokens/ana"));
    await page.getByRole("heading", { name: "You are not signed in" }).waitFor();
  });

  test("a turn that history brought before the stream did is shown once", async () => {
    const session = await shared.host.create();
    const profile = await newProfile();
    let held;
    let deliver;
    await profile.routeWebSocket(/stream/, (socket) => {
      deliver = () => socket.send(Buffer.concat(held));
      socket.connectToServer().onMessage((message) => (held ? held.push(message) : socket.send(message)));
    });
    const page = await openSession(profile, session);
    const reads = [];
    await page.route("**/messages?*", (route) => reads.push(route));
    await session.ask("one");
    await until(() => reads[0]);
    held = [];
    await session.ask("two");
    await reads[0].continue();
    await page.getByText("echo: two").waitFor();
    await session.ask("three");
    await until(() => Buffer.concat(held).includes("echo: three"));
    deliver();
    await page.getByText("echo: three").waitFor();
    expect(await page.locator(".text-row").allTextContents()).toEqual(["echo: one", "echo: two", "echo: three"]);
  });

  test("so is one that the stream had only begun, and one that was running is not missed", async () => {
    const session = await shared.host.create();
    const profile = await newProfile();
    let held;
    let deliver;
    await profile.routeWebSocket(/stream/, (socket) => {
      deliver = (text) => socket.send(Buffer.from(text));
      socket.connectToServer().onMessage((message) => (held ? held.push(message) : socket.send(message)));
    });
    const page = await openSession(profile, session);
    await session.ask("one");
    await page.getByRole("button", { name: "Fork from here" }).waitFor({ state: "attached" });
    held = [];
    await session.ask("two");
    await session.ask("three");
    shared.model.script.push({ deltas: ["Still ", "at it"], hold: new Promise(() => {}) });
    await session.send("four");
    await until(() => Buffer.concat(held).includes("Still"));

    const text = Buffer.concat(held).toString();
    const lastEnd = text.lastIndexOf("event: ", text.lastIndexOf('"type":"finish"'));
    deliver(text.slice(0, lastEnd));
    await page.getByRole("button", { name: "Fork from here" }).nth(2).waitFor({ state: "attached" });
    expect(await page.locator(".text-row").allTextContents()).toEqual(["echo: one", "echo: two", "echo: three"]);
    deliver(text.slice(lastEnd));
    await page.getByText("Still").waitFor();
    expect(await page.locator(".text-row").count()).toBe(4);
  });

  test("a waiting message names its attachment", async () => {
    const session = await shared.host.create();
    const { page, say, sees } = await openApp(session);
    shared.model.script.push({ deltas: ["Working"], hold: new Promise(() => {}) });
    await say("go");
    await sees("Working");
    const { attachment } = ok(await session.upload("my notes.txt", "text"));
    await session.send("read this", { attachmentIds: [attachment.id] });
    expect(await page.locator(".waiting li").innerText()).toBe("Queued my notes.txt read this");
  });

  test("chips give the local time, count down, and lead to a session", async () => {
    const [session, other] = [await shared.host.create(), shared.session];
    shared.model.script.push(
      `[[time:2030-01-01T12:00:00Z]] [[countdown:2030-01-01T12:00:00Z]] [[session:${other.id}]]`,
    );
    const { page, say, sees } = await openApp(session, { timezoneId: "Asia/Tokyo", locale: "en-GB" });
    await page.clock.setFixedTime("2030-01-01T11:58:30Z");
    await say("go");
    for (const text of ["1 Jan 2030, 21:00", "in 1m 30s"]) await sees(text);
    await page.clock.setFixedTime("2030-01-01T12:00:01Z");
    await sees("Time is up");
    await page.locator("a .sigil").click();
    await page.waitForURL(`**/s/${other.id}`);
  });

  test("panels dock to the left of the chat, in order, and above it", async () => {
    const { page, button } = await openApp(await shared.host.create());
    const names = ["lower", "upper", "banner"];
    for (const name of names) {
      await button(name).click();
      await page.frameLocator(`iframe[title=${name}]`).getByText(`In ${name}`).waitFor();
    }
    const [lower, upper, banner] = await Promise.all(
      names.map((name) => page.getByRole("region", { name }).boundingBox()),
    );
    const chat = await page.locator(".empty").boundingBox();
    expect(upper.y + upper.height).toBeLessThanOrEqual(lower.y);
    expect(lower.x + lower.width).toBeLessThanOrEqual(chat.x);
    expect(banner.y + banner.height).toBeLessThanOrEqual(chat.y);
    expect(banner.x).toBeGreaterThanOrEqual(upper.x + upper.width);
  });

  test("the Services page lists what was found but not run, until that is mended", async () => {
    const { page, button } = await openApp(shared.session);
    const dir = shared.machine.write({ ".pizzapi/services/banner.ts": serviceWith("banner") });
    await page.getByRole("link", { name: "Services" }).click();
    await button("Rescan").click();
    const problem = page.locator(".notice", { hasText: 'already has the id "banner"' });
    expect(await problem.textContent()).toContain("banner.ts");
    rmSync(join(dir, ".pizzapi/services/banner.ts"));
    await button("Rescan").click();
    await problem.waitFor({ state: "hidden" });
  });
});
