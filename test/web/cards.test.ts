import { expect, test } from "vitest";
import { expectAccessible, inChromium, openApp } from "../support/browser.ts";
import {
  addRoute,
  publish,
  runTool,
  serveForAll,
  textOf,
  untilDelivery,
  untilStatus,
  untilTrigger,
} from "../support/index.ts";

inChromium("events in a conversation", () => {
  const shared = serveForAll("export default {};", { env: { PI_WEB_DELIVERY_RETRY_MS: "1" } });

  test("a card shows the fields as text within its limits, and typed text gets none", async () => {
    const { host, session, model } = shared;
    const { page, say, button, sees } = await openApp(session);
    await addRoute(host, "orders:created", session, { promptTemplate: "Check {{note}}" });
    const payload = {
      note: "<b>rush</b> **it**",
      prompt: "only data",
      url: "https://shop.example/orders/1",
      bad: "javascript:alert(1)",
      none: {},
      long: "x".repeat(5000),
      items: Array(200).fill("pear"),
      ...Object.fromEntries(Array.from({ length: 30 }, (_, at) => [`field${at}`, at])),
    };
    model.script.push({ status: 400 }, "Checked");
    await publish(host, "orders:created", payload, { summary: "Order 1", responseContract: {} });
    await sees("The agent was reminded of orders:created");
    await sees("Checked");
    await button("Fork from here").waitFor({ state: "hidden" });

    for (const _ of ["as it streamed", "from history"]) {
      const card = page.getByRole("article", { name: "orders:created" });
      await card.getByText("Response required").waitFor();
      expect(await card.getByRole("figure").innerText()).toMatch(/^Instruction\s+Check <b>rush<\/b> \*\*it\*\*$/);
      expect(await card.innerText()).toMatch(/Order 1.*only data.*Empty object.*Truncated: 4,096 of 5,000/s);
      expect(await card.getByRole("link").allInnerTexts()).toEqual(["Open on shop.example"]);
      expect(await card.getByRole("term").count()).toBe(32);
      expect(await card.innerText()).not.toContain("pear");
      await page.reload();
    }
    await button("View data (limited preview)").click();
    await sees("Preview truncated");
    await expectAccessible(page);
    await button("Next fields").click();
    await sees("Fields 33–37 of 37");
    await expectAccessible(page);
    await button("Previous fields").click();
    await sees("Fields 1–32 of 37");

    await say(textOf((await session.messages())[0]).slice(0, 300));
    await button("Fork from here").waitFor();
    expect([await page.getByRole("article").count(), await button("Fork from here").count()]).toEqual([1, 1]);
  });

  test("payloads of the wrong shape are still shown", async () => {
    const session = await shared.host.create();
    const send = async (type, payload) => {
      const { deliveries } = await publish(shared.host, type, payload, { target: { sessionId: session.id } });
      await untilDelivery(shared.host, deliveries[0]);
    };
    for (const payload of [null, 42, [1]]) await send("lifecycle:escalation", { original: { type: "a:b", payload } });
    await send("lifecycle:plan_review", { steps: "two" });
    const { page } = await openApp(session, { viewport: { width: 1000, height: 1600 } });
    await page
      .getByRole("article", { name: "lifecycle:plan_review" })
      .getByRole("definition")
      .getByText("two")
      .waitFor();
    expect(await page.locator("article blockquote").allInnerTexts()).toEqual([
      "null",
      "42",
      "View data (limited preview)",
    ]);
  });

  test("a parent and its finished child link to each other", async () => {
    const parent = await shared.host.create();
    await parent.ask("Lead the work");
    const child = shared.host.sessionOf({
      id: (await runTool(parent, "spawn_session", { prompt: "Count pears" })).sessionId,
    });
    await untilTrigger(parent, "lifecycle:session_complete");
    await untilStatus(child, "stopped");
    const { page, sees } = await openApp(parent);
    const family = page.getByRole("region", { name: "Linked sessions" });
    const source = page.getByRole("article", { name: "Finished" }).getByRole("link", { name: "Count pears" });
    expect(await source.getAttribute("href")).toBe(`/s/${child.id}`);
    await family.getByRole("link", { name: /Count pears.*Stopped/ }).click();
    await sees("This session is stopped");
    expect((await page.getByRole("article", { name: "Task" }).innerText()).match(/Count pears/g)).toHaveLength(1);
    await expectAccessible(page);
    await family.getByRole("link", { name: "Lead the work" }).click();
    await page.waitForURL(`**/s/${parent.id}`);
  });
});
