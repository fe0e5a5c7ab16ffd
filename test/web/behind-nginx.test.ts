import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { delimiter, join } from "node:path";
import { expect, test } from "vitest";
import { inChromium, newProfile } from "../support/browser.ts";
import {
  agentWith,
  EventStream,
  ok,
  PNG,
  ROOT,
  replyOf,
  serve,
  serviceFiles,
  serviceWith,
  TOKEN,
  until,
  writeFiles,
} from "../support/index.ts";

const NGINX = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"]
  .map((dir) => join(dir, "nginx"))
  .find(existsSync);
const NO_NGINX = "nginx was not found. Install it (on Debian: apt-get install nginx).";
/** Chromium takes any name under localhost to be loopback. */
const SITE = "agent.localhost";

const SHOP = `options.announcePanel(Bun.serve({ port: 0,
  fetch: () => new Response("<p>The shop</p>", { headers: { "Content-Type": "text/html" } }) }).port);`;
const FILES = {
  "index.ts": agentWith({ hello: '() => "from a route"' }, { fields: 'panel: "./panel"' }),
  "panel/index.html": `<body><script type="module">import { route } from "./pi-web.js"; document.body.append(await route("hello"));</script>`,
  ...serviceFiles("shop", serviceWith("shop", SHOP), { label: "Shop", panel: {} }),
  ".pizzapi/providers/notes/index.ts": `export default { id: "notes", capabilities: ["ui-panel"], init() {}, dispose() {}, panel: { dir: "./page" } };`,
  ".pizzapi/providers/notes/page/index.html": "<p>My notes</p>",
};

if (!NGINX) {
  process.stderr.write(`Skipping the test behind nginx. ${NO_NGINX}\n`);
  test.runIf(process.env.CI)("the app's proxy test has nginx", () => expect.fail(NO_NGINX));
}

inChromium("behind nginx", () => {
  test.skipIf(!NGINX)("the app works under a base path, with the documented block", async () => {
    const { machine, host, session, model } = await serve(FILES, {
      args: ["--base-path", "/agent", "--allow-host", SITE],
    });
    const { port, outside } = await startNginx(machine, host);
    const base = `http://${SITE}:${port}/agent`;
    const profile = await newProfile();
    // The profile's own check takes only 127.0.0.1. This one takes only the base path.
    const strays = [];
    profile.removeAllListeners("request");
    profile.on("request", (request) => request.url().startsWith(`${base}/`) || strays.push(request.url()));
    const page = await profile.newPage();
    const button = (name) => page.getByRole("button", { name, exact: typeof name === "string" });
    const clipboard = () => page.evaluate(() => navigator.clipboard.readText());
    const isDrawn = (selector) => until(() => page.locator(selector).evaluate((image) => image.naturalWidth));

    await page.goto(`${base}/`);
    await page.getByLabel("Token").fill(TOKEN);
    await page.keyboard.press("Enter");
    await page.waitForURL(`${base}/s/${session.id}`);
    await page.goto("about:blank");
    await profile.clearCookies();
    let overSocket = "";
    page.on("websocket", (socket) =>
      socket.on("framereceived", ({ payload }) => {
        overSocket += payload;
      }),
    );
    await page.goto(`${base}/?token=${TOKEN}`);
    await page.waitForURL(`${base}/s/${session.id}`);

    const stream = await EventStream.open(`http://127.0.0.1:${port}/agent${session.path}/stream`, {
      host: `${SITE}:${port}`,
      authorization: `Bearer ${TOKEN}`,
    });
    const { promise: hold, resolve: release } = Promise.withResolvers();
    model.script.push({ deltas: ["First half", ", second half"], hold });
    await page
      .locator("input[type=file]")
      .setInputFiles({ name: "dot.png", mimeType: "image/png", buffer: Buffer.from(PNG, "base64") });
    await isDrawn(".draft-files img");
    await button("Send").click();
    await page.getByText("First half", { exact: true }).waitFor();
    await until(() => overSocket.includes("First half") && replyOf(stream.chunks) === "First half");
    release();
    expect(replyOf(await stream.turn())).toBe("First half, second half");
    stream.close();

    await page.reload();
    await page.getByText("First half, second half").waitFor();
    await isDrawn(".bubble img");
    expect(await page.locator(".bubble a").getAttribute("href")).toMatch(/^\/agent\/api\/attachments\//);
    await page.frameLocator(`iframe[title="The agent's panel"]`).getByText("from a route").waitFor();
    for (const [name, text] of [
      ["Shop", "The shop"],
      ["notes", "My notes"],
    ]) {
      await button(name).click();
      await page.frameLocator(`iframe[title=${name}]`).getByText(text).waitFor();
    }

    await button("Session menu").click();
    const download = page.waitForEvent("download");
    await page
      .getByRole("menuitem", { name: /Export/ })
      .last()
      .click();
    expect(readFileSync(await (await download).path(), "utf8")).toContain("second half");

    await button("Workbench").click();
    await button(/^hello/).click();
    await button("Copy as curl").click();
    await expect.poll(clipboard).toContain(`curl '${base}${session.path}/agent-routes/hello'`);

    ok(await host.post("/api/webhooks", { name: "billing" }));
    const [{ path }] = ok(await host.get("/api/webhooks")).webhooks;
    const events = page.getByRole("link", { name: "Events" });
    expect(await events.getAttribute("href")).toBe("/agent/events");
    await events.click();
    await page.getByRole("tab", { name: "Webhooks" }).click();
    await page.reload();
    await button("Copy URL").click();
    await expect.poll(clipboard).toBe(base + path);
    await page.goBack();
    await page.getByRole("tab", { name: "Feed", selected: true }).waitFor();

    expect([outside(), strays]).toEqual(["", []]);
  });
});

async function startNginx(machine, host) {
  const [, block] = /```nginx\n(.*?)```/s.exec(readFileSync(join(ROOT, "docs/deploying.md"), "utf8"));
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const temps = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${name};`);
  // One process, since as root nginx would run its workers as a user who cannot enter this folder.
  const prefix = writeFiles(join(machine.root, "nginx"), {
    "nginx.conf": `daemon off; master_process off; pid nginx.pid; error_log stderr;
      events {}
      http {
        access_log off; ${temps.join(" ")}
        server {
          listen 127.0.0.1:${port};
          location / { access_log outside.log; return 404; }
          ${block.replace(":3000", `:${new URL(host.url).port}`)}
        }
      }`,
  });
  const nginx = machine.run([NGINX, "-p", prefix, "-c", "nginx.conf", "-e", "stderr"]);
  await until(() => {
    if (nginx.exitCode !== undefined) throw new Error(`nginx exited:\n${nginx.output}`);
    const socket = connect(port, "127.0.0.1");
    return once(socket, "connect").then(
      () => socket.destroy(),
      () => false,
    );
  });
  return { port, outside: () => readFileSync(join(prefix, "outside.log"), "utf8") };
}
