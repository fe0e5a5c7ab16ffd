import axe from "axe-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { CHROMIUM, launchChromium, NO_CHROMIUM, openSession } from "./chromium.ts";

let browser;

/** A group of tests that need Chromium. Without it they are skipped, except in CI, where that is a failure. */
export function inChromium(name, define) {
  if (!CHROMIUM) {
    process.stderr.write(`Skipping the browser tests of ${name}. ${NO_CHROMIUM}\n`);
    test.runIf(process.env.CI)(`${name} has Chromium`, () => expect.fail(NO_CHROMIUM));
  }
  describe.skipIf(!CHROMIUM)(name, () => {
    beforeAll(async () => {
      browser = await launchChromium();
    });
    afterAll(() => browser.close());
    define();
  });
}

/** A browser profile for the current test, which fails if a page throws, breaks the policy or calls another host. */
export async function newProfile(options) {
  const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"], ...options });
  const problems = [];
  context.setDefaultTimeout(20_000);
  context.on("weberror", (error) => problems.push(error.error().stack));
  context.on("console", (message) => /Content Security Policy/.test(message.text()) && problems.push(message.text()));
  context.on(
    "request",
    (request) => /^(http:\/\/127\.0\.0\.1|data|blob):/.test(request.url()) || problems.push(request.url()),
  );
  onTestFinished(async () => {
    await context.close();
    expect(problems).toEqual([]);
  });
  return context;
}

/** The app on `session`, with shorthands for what tests do most. */
export async function openApp(session, options) {
  const page = await openSession(await newProfile(options), session);
  const box = page.getByRole("textbox", { name: "Message", exact: true });
  return {
    page,
    box,
    async say(text) {
      await box.fill(text);
      await box.press("Enter");
    },
    button: (name) => page.getByRole("button", { name, exact: typeof name === "string" }),
    sees: (text) => page.getByText(text).first().waitFor(),
    seesNo: (text) => page.getByText(text).first().waitFor({ state: "hidden" }),
    clipboard: () => page.evaluate(() => navigator.clipboard.readText()),
  };
}

export async function expectAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => globalThis.axe.run({ iframes: false }));
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  expect(serious.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)).toEqual([]);
}
