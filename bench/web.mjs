import { constants, setPriority } from "node:os";
import { CHROMIUM, fillHistory, launchChromium, NO_CHROMIUM, openSession } from "../test/support/chromium.ts";
import { descendants } from "../test/support/processes.ts";
import { example, medians, serve, settle } from "./tools.mjs";

async function inBrowser(machine, measure) {
  const host = await serve(machine, example("minimal"));
  const browser = await launchChromium();
  try {
    return await measure(host, await browser.newContext());
  } finally {
    await browser.close();
  }
}

/** From the start of navigation to the first row on the page, by the page's own clock. */
async function timeToOpen(context, session) {
  await settle();
  const page = await openSession(context, session);
  return page.evaluate(() => globalThis.firstRowAt).finally(() => page.close());
}

const WORDS = Array.from({ length: 20_000 }, (_, at) => `word${at} `);
const BLOCKS = ["\n\n## Heading\n\n", "\n\n- ", "\n- **bold** ", "\n\n```js\nconst a = `", "`;\n```\n\n", "\n\n"];

function longestTask(deltas) {
  return (machine) =>
    inBrowser(machine, async (host, context) => {
      const [value] = await medians(3, async () => {
        const page = await openSession(context, await host.create());
        await settle();
        // Or a task's time is mostly that of waiting for a core, which a browser elsewhere does not share with the server.
        for (const { pid } of [host.child, ...descendants(host.child.pid)])
          setPriority(pid, constants.priority.PRIORITY_LOW);
        const tracing = await context.newCDPSession(page);
        const events = [];
        tracing.on("Tracing.dataCollected", ({ value: more }) => events.push(...more));
        await tracing.send("Tracing.start", { traceConfig: { includedCategories: ["toplevel"] } });
        machine.model.script.push({ deltas: [...deltas.slice(1), "\n\nTHE END"] });
        await page.locator("#message").fill("go");
        await page.keyboard.press("Enter");
        await page.waitForFunction(
          () => document.querySelector(".markdown > :last-child")?.textContent === "THE END",
          null,
          { polling: 500 },
        );
        await Promise.all([
          new Promise((resolve) => tracing.once("Tracing.tracingComplete", resolve)),
          tracing.send("Tracing.end"),
        ]);
        await page.close();
        const mainThreads = new Set(events.filter(({ args }) => args?.name === "CrRendererMain").map(({ tid }) => tid));
        const tasks = events.filter(({ tid, dur }) => mainThreads.has(tid) && dur);
        if (tasks.length === 0) throw new Error("The trace has no tasks");
        return tasks.reduce((longest, { dur }) => Math.max(longest, dur / 1000), 0);
      });
      return { value, unit: "ms", atMost: 50 };
    });
}

if (!CHROMIUM) console.error(`The web app is not measured. ${NO_CHROMIUM}`);

export const webMeasures = CHROMIUM && {
  "Web: compressed script before the composer is usable": (machine) =>
    inBrowser(machine, async ({ session }, context) => {
      const page = await openSession(context, session);
      const bytes = await page.evaluate(() =>
        performance
          .getEntriesByType("resource")
          .filter(({ name }) => name.endsWith(".js"))
          .reduce((sum, { encodedBodySize }) => sum + encodedBodySize, 0),
      );
      return { value: bytes / 1000, unit: "KB", atMost: 250 };
    }),

  "Web: opening a session of 5,000 messages": (machine) =>
    inBrowser(machine, async (host, context) => {
      const [short, long] = [host.session, await host.create()];
      await fillHistory(short, 20);
      await fillHistory(long, 5000);
      await context.addInitScript(() => {
        new MutationObserver(() => {
          if (document.querySelector(".row")) globalThis.firstRowAt ??= performance.now();
        }).observe(document, { childList: true, subtree: true });
      });
      const [baseline, value] = await medians(
        5,
        () => timeToOpen(context, short),
        () => timeToOpen(context, long),
      );
      return { value, unit: "ms", baseline, against: "20 messages", atMost: 2 };
    }),

  "Web: longest task during 20,000 deltas of Markdown": longestTask(
    WORDS.map((word, at) => (at % 25 ? word : BLOCKS[(at / 25) % BLOCKS.length])),
  ),
  "Web: longest task during 20,000 deltas in one paragraph": longestTask(WORDS),
};
