import { expect, test } from "vitest";
import { expectAccessible, inChromium, newProfile, openApp } from "../support/browser.ts";
import {
  addRoute,
  deliveryOf,
  publish,
  serveForAll,
  serviceFiles,
  serviceWith,
  TOKEN,
  until,
  untilService,
} from "../support/index.ts";

const AGENT = `export default { subscriptions: [{ name: "declared", on: "from:file" }, { name: "github", on: "webhook" }] };`;

const PARAMS = [
  { name: "repo", label: "Repo", type: "string", required: true },
  { name: "depth", label: "Depth", type: "number", default: 3 },
  { name: "drafts", label: "Drafts", type: "boolean" },
  { name: "extra", label: "Extra", type: "json" },
  { name: "size", label: "Size", type: "number", enum: [1, 2] },
  { name: "tags", label: "Tags", type: "string", enum: ["bug", "docs"], multiselect: true },
];
const FORGE = serviceFiles("forge", serviceWith("forge"), {
  triggers: [{ type: "forge:pushed", label: "Pushed", params: PARAMS }],
});

inChromium("the Events page", () => {
  const shared = serveForAll(
    { "index.ts": AGENT, ...FORGE },
    { env: { PI_WEB_DELIVERY_RETRY_MS: "off", HOOK_SECRET: "s".repeat(20) } },
  );
  const routesOf = async (type) => (await shared.host.get(`/api/routes?eventType=${type}`)).body.routes;
  async function open(tab) {
    const app = await openApp(shared.session);
    await app.page.getByRole("link", { name: "Events", exact: true }).click();
    await app.page.getByRole("tab", { name: tab }).click();
    const form = app.page.getByRole("dialog");
    return {
      ...app,
      field: (name) => form.getByLabel(name, { exact: typeof name === "string" }),
      entry: (hasText) => app.page.locator(".entry", { hasText }),
      async submit(name) {
        await form.getByRole("button", { name, exact: true }).click();
        await form.waitFor({ state: "hidden" });
      },
    };
  }
  const press = (entry, name) => entry.getByRole("button", { name, exact: true }).click();

  test("the feed pages and filters, and a delivery is retried and answered in it", async () => {
    const { host, session, model } = shared;
    await addRoute(host, "deploy:asked", session);
    model.script.push({ status: 400 }, "Looks fine");
    const { deliveries } = await publish(host, "deploy:asked", {}, { responseContract: { actions: ["ship", "hold"] } });
    for (let at = 0; at < 26; at++) await publish(host, "noise:made", {}, { summary: `noise ${at}.` });
    const { page, button, sees, seesNo } = await open("Feed");
    await sees("noise 25.");
    expect(await button(/^noise:made/).count()).toBe(25);
    await button("Older").click();
    await sees("noise 0.");
    await button("Newer").click();
    await button(/noise 25/).click();
    await sees("No route took it");
    await publish(host, "noise:made", {}, { summary: "the latest" });
    await button("Show new events").click();
    await sees("the latest");

    await page.getByLabel("Filter by type").fill("deploy:asked");
    await seesNo("noise:made");
    await button(/^deploy:asked/).click();
    await sees("scripted 400");
    await expectAccessible(page);
    await button("Retry").click();
    await sees("Looks fine");
    await button("hold").click();
    await sees("Answered (hold)");
    expect((await deliveryOf(host, deliveries[0])).response.action).toBe("hold");
  });

  test("a route is made, tested, edited, disabled and deleted, and one from a file is only shown", async () => {
    const { page, button, field, entry, submit, sees } = await open("Routes");
    await entry("from:file").getByText("Read-only").waitFor();
    expect(await entry("from:file").getByRole("button").allInnerTexts()).toEqual(["Send a test event", "History"]);
    await button("New route").click();
    await field("Event type").fill("orders:created");
    await button("Add a filter").click();
    await field("Field").fill("shop.country");
    await field("Value").fill('["fr", "de"]');
    await field("Instruction").fill("Pack {{");
    await button("Save").click();
    await page.locator("[name=promptTemplate][aria-invalid=true]:focus + small", { hasText: "no field" }).waitFor();
    await expectAccessible(page);
    await field("Instruction").fill("Pack it");
    await submit("Save");
    expect(await routesOf("orders:created")).toMatchObject([
      { origin: "ui", promptTemplate: "Pack it", filters: [{ field: "shop.country", value: ["fr", "de"] }] },
    ]);

    const route = entry("orders:created");
    const other = await addRoute(shared.host, "orders:created", {});
    shared.model.script.push("Packed");
    await press(route.filter({ hasText: "Pack it" }), "Send a test event");
    await submit("Send");
    await sees("Packed");
    expect((await shared.host.get(`/api/routes/${other.routeId}/deliveries`)).body.deliveries).toEqual([]);
    await press(route.filter({ hasText: "A new session" }), "Delete");
    await submit("Delete");
    await route.nth(1).waitFor({ state: "hidden" });

    await press(route, "Edit");
    await button("Remove filter 1").click();
    await field("Instruction").fill("");
    await field("Send to").selectOption("spawn");
    await field("Sessions at once").fill("2");
    await submit("Save");
    await press(route, "Disable");
    await route.getByText("Disabled").waitFor();
    expect(await routesOf("orders:created")).toMatchObject([
      { disabled: true, promptTemplate: "", filters: [], target: { kind: "spawn", spec: { concurrency: 2 } } },
    ]);
  });

  test("a type's declared params become inputs, and come back with their types", async () => {
    const page = await (await newProfile()).newPage();
    await untilService(shared.host, "forge");
    await page.goto(`${shared.host.url}/events/routes?token=${TOKEN}`);
    await page.getByRole("button", { name: "New route" }).click();
    await page.getByLabel("Event type").fill("forge:pushed");
    await page.getByLabel("Drafts").selectOption("false");
    await page.getByLabel("Extra").fill('{"a": [1]}');
    await page.getByLabel("Size").selectOption("2");
    await page.getByRole("checkbox", { name: "docs" }).check();
    await page.getByLabel("Repo (required)").fill("a/b");
    await expectAccessible(page);
    await page.keyboard.press("Enter");
    const route = await until(async () => (await routesOf("forge:pushed"))[0]);
    expect(route.params).toEqual({ repo: "a/b", depth: 3, drafts: false, extra: { a: [1] }, size: 2, tags: ["docs"] });
  });

  test("a schedule shows its next run, runs now, and keeps its history", async () => {
    const { page, button, field, entry, submit, sees } = await open("Schedules");
    await button("New schedule").click();
    await field(/^cron/).fill("often");
    await field("message").fill("Write the report");
    await field("label").fill("Yearly");
    await button("Save").click();
    await page.locator("[name='params.cron'] + small", { hasText: "not five cron fields" }).waitFor();
    await field(/^cron/).fill("0 9 1 7 *");
    await submit("Save");
    const [{ nextRunAt }] = await routesOf("time:cron");
    expect(await entry("Yearly").locator("time").getAttribute("datetime")).toBe(nextRunAt);
    await press(entry("Yearly"), "Edit");
    await field("message").fill("Write it briefly");
    await submit("Save");
    await button("Run now").click();
    await sees(/\nWrite it briefly$| Write it briefly$/);
    await entry("Yearly").getByText("turn completed").waitFor();
    await expectAccessible(page);
  });

  test("a webhook gives its URL, and its secret on request", async () => {
    const { host } = shared;
    await host.post("/api/webhooks", { name: "billing", secretEnv: "HOOK_SECRET" });
    const { page, button, field, entry, submit, sees, clipboard } = await open("Webhooks");
    await entry("billing").getByText("HOOK_SECRET").waitFor();
    expect(await entry("github").getByRole("button").allInnerTexts()).toEqual(["", "Reveal"]);
    await button("New webhook").click();
    await field("Name").fill("shop");
    await submit("Create");
    await press(entry("shop"), "Copy URL");
    const { id, path } = (await host.get("/api/webhooks")).body.webhooks.find(({ name }) => name === "shop");
    const stored = async () => (await host.get(`/api/webhooks/${id}`)).body.webhook;
    expect(await clipboard()).toBe(host.url + path);
    expect(await page.content()).not.toContain((await stored()).secret);
    await press(entry("shop"), "Reveal");
    await sees((await stored()).secret);
    await expectAccessible(page);
    await press(entry("shop"), "Disable");
    await until(async () => !(await stored()).enabled);
    await press(entry("shop"), "Delete");
    await submit("Delete");
    expect(await stored()).toBeUndefined();
  });
});
