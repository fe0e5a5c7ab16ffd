import { expect, test } from "vitest";
import { expectAccessible, inChromium, openApp } from "../support/browser.ts";
import { serveForAll, until } from "../support/index.ts";

const AGENT = `import * as z from "zod";
let hangUps = 0;
const endless = (text, repeats) => new Response(new ReadableStream({
  start: (out) => out.enqueue(Buffer.from(text)),
  pull: (out) => void (repeats && out.enqueue(Buffer.from(text))),
  cancel: () => void hangUps++,
}), { headers: { "Content-Type": "text/event-stream" } });
const replies = {
  page: () => new Response("<h1>Teapot</h1>", { status: 418, headers: { "Content-Type": "text/html" } }),
  empty: () => new Response(null, { status: 204 }),
  bytes: () => new Response(new Uint8Array([137, 0, 1])),
  moved: () => new Response(null, { status: 302, headers: { Location: "elsewhere" } }),
  ticks: () => endless("data: tick\\n\\n", false),
  flood: () => endless("more ".repeat(2000), true),
};
export default { routes: [
  { name: "review", query: z.object({ count: z.coerce.number().max(5) }),
    body: z.object({ pull: z.number().int(), tone: z.enum(["kind", "blunt"]).default("kind"), tags: z.array(z.string()).optional() }),
    handler: ({ query, body }) => ({ query, body }) },
  { name: "raw", handler: ({ query }) => replies[query.as]() },
  { name: "hang-ups", handler: () => hangUps },
] };`;

inChromium("routes in the workbench", () => {
  const shared = serveForAll(AGENT);
  async function open(route) {
    const app = await openApp(shared.session);
    await app.button("Workbench").click();
    await app.button(route).click();
    return app;
  }

  test("schemas give a form, whose inputs show what the route refuses", async () => {
    const { page, button, sees } = await open(/^review/);
    const refused = (name) => page.getByLabel(name).and(page.locator("[aria-invalid=true]")).waitFor();
    await page.getByLabel("query.count").fill("9");
    await button("Send request").click();
    await refused("query.count");
    await page.getByLabel("query.count").fill("2");
    await button("Send request").click();
    await refused("body.pull");
    await expectAccessible(page);
    await page.getByLabel("body.pull").fill("7");
    await page.getByLabel("body.tone").selectOption("blunt");
    await page.getByLabel("body.tags").fill("[");
    await button("Copy as curl").click();
    await sees("is not valid JSON");
    await page.getByLabel("body.tags").fill('["a"]');
    await button("Send request").click();
    await sees(/^200$/);
    await expect
      .poll(async () => JSON.parse(await page.locator(".workbench pre").textContent()))
      .toEqual({ query: { count: 2 }, body: { pull: 7, tone: "blunt", tags: ["a"] } });
    expect(await page.locator("[aria-invalid=true]").count()).toBe(0);
  });

  test("any other reply is text, and an endless one is shown as it comes and can be ended", async () => {
    const { page, button, sees } = await open(/^raw/);
    for (const [kind, ...texts] of [
      ["page", /^418$/, "<h1>Teapot</h1>"],
      ["empty", /^204$/],
      ["bytes", "This is not text"],
      ["moved", "A redirect"],
      ["flood", "Only the first 100K"],
      ["ticks", "data: tick"],
    ]) {
      await page.getByLabel("Query").fill(`as=${kind}`);
      await button("Send request").click();
      for (const text of texts) await sees(text);
    }
    await button("Hang up").click();
    await until(async () => (await shared.session.route("hang-ups")) === 2);
  });
});
