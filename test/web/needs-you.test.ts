import { expect, test } from "vitest";
import { expectAccessible, inChromium, openApp } from "../support/browser.ts";
import {
  deliveryOf,
  needsYou,
  publish,
  runTool,
  serveForAll,
  until,
  untilDelivery,
  untilTrigger,
} from "../support/index.ts";

const QUESTION = {
  tool: "AskUserQuestion",
  args: { questions: [{ question: "Which colour?", options: ["red", "blue"] }] },
};

inChromium("needs you", () => {
  const shared = serveForAll("export default {};", { env: { PI_WEB_DELIVERY_RETRY_MS: "off" } });
  const send = async (type) =>
    (await publish(shared.host, type, {}, { target: { sessionId: "default" } })).deliveries[0];

  test("a dialog says when it is cancelled and is answered there; failures are retried or dismissed", async () => {
    const { host, session, model } = shared;
    model.script.push({ status: 400 }, { status: 400 }, QUESTION);
    const first = await untilDelivery(host, await send("job:first"), { status: "failed" });
    await untilDelivery(host, await send("job:second"), { status: "failed" });
    const asking = await send("job:ask");
    const { page, button, sees } = await openApp(session);
    await sees(/it is cancelled in 30 minutes/);
    await page.getByRole("link", { name: "Needs you 3" }).click();
    await sees("Failed delivery");
    const { expiresAt } = (await needsYou(host)).at(-1);
    expect(await page.getByRole("alertdialog").locator("time").getAttribute("datetime")).toBe(expiresAt);
    await expectAccessible(page);

    await button("blue").click();
    expect((await untilDelivery(host, asking)).result).toContain("blue");
    await button("Dismiss").nth(1).click();
    await page.getByRole("link", { name: "Needs you 1" }).waitFor();
    await button("Retry").click();
    await untilDelivery(host, first);
    await sees("Nothing needs you");
  });

  test("an escalated question takes one click, and a plan takes changes", async () => {
    const { host } = shared;
    const parent = await host.create();
    const escalate = async ({ tool, args }, type) => {
      await runTool(parent, "spawn_session", { prompt: `call ${tool} ${JSON.stringify(args)}` });
      const asked = await untilTrigger(parent, type);
      await runTool(parent, "escalate_trigger", { triggerId: asked.deliveryId, context: "Not my call" });
      return asked;
    };
    const answerTo = (asked) => until(async () => (await deliveryOf(host, asked)).response);
    const question = await escalate(QUESTION, "lifecycle:ask_question");
    const plan = await escalate(
      { tool: "plan_mode", args: { title: "Paint", steps: [{ title: "Buy a brush" }] } },
      "lifecycle:plan_review",
    );
    const { page, button, sees } = await openApp(parent, {
      viewport: { width: 390, height: 800 },
      colorScheme: "dark",
    });
    await page.goto(`${host.url}/needs-you`);
    await page.locator("blockquote").getByText("Buy a brush").waitFor();
    await expectAccessible(page);
    expect(await page.getByRole("main").evaluate((main) => main.scrollWidth - main.clientWidth)).toBe(0);

    await button("red").click();
    expect(await answerTo(question)).toEqual({ text: "red" });
    await button("red").waitFor({ state: "hidden" });
    expect(await button("Ask for changes").isDisabled()).toBe(true);
    await page.getByLabel("Your answer").fill("Two coats");
    await button("Ask for changes").click();
    expect(await answerTo(plan)).toEqual({ action: "edit", text: "Two coats" });
    await sees("Nothing needs you");
  });
});
