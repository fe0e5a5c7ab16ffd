import { describe, expect, test } from "vitest";
import { inChromium, openApp } from "../support/browser.ts";
import { postgresForAll, SKIP_POSTGRES } from "../support/index.ts";

describe.skipIf(SKIP_POSTGRES)("two hosts", () => {
  const it = postgresForAll();

  inChromium("in the app", () => {
    test("a chat goes on when its session moves", async () => {
      const { cluster, hosts } = await it.serve('export default { noTools: "all" };', { hosts: 2 });
      const owner = await cluster.ownerOf(hosts[0].session);
      const { page, say, sees } = await openApp(cluster.others(owner)[0].session);
      await say("before");
      await sees("echo: before");
      await owner.stop();
      await say("after");
      await sees("echo: after");
      expect(await page.getByText(/^echo: /).allTextContents()).toEqual(["echo: before", "echo: after"]);
    });
  });
});
