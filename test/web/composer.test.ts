import { expect, test } from "vitest";
import { expectAccessible, inChromium, openApp } from "../support/browser.ts";
import { agentWith, PNG, serveForAll, textOf, until } from "../support/index.ts";

const command =
  '(pi) => pi.registerCommand("deploy", { handler: (args, { ui }) => ui.notify("deployed " + args), getArgumentCompletions: () => [{ value: "staging", label: "staging" }] })';
const fields = `slashCompletions: [{ name: "draw", description: "Draw it" }], extensions: [${command}]`;

inChromium("the composer", () => {
  const shared = serveForAll(
    { "index.ts": agentWith({}, { fields }), "docs/guide.md": "" },
    { env: { PI_WEB_ATTACHMENT_MAX_BYTES: "1000" } },
  );
  const open = async (options) => {
    shared.model.script.length = 0;
    const session = await shared.host.create();
    return { session, ...(await openApp(session, options)) };
  };
  const holdReply = () => {
    const { promise: hold, resolve } = Promise.withResolvers();
    shared.model.script.push({ deltas: ["so far", ", and the rest"], hold });
    return resolve;
  };

  test("an agent's completion only fills the box, a command runs, and arguments and files complete", async () => {
    const { page, box, sees, session } = await open();
    const typeAndPress = async (text, option, key) => {
      await box.fill("");
      await box.pressSequentially(text);
      await page.getByRole("option", { name: option }).waitFor();
      await page.getByRole("option").nth(1).waitFor({ state: "hidden" });
      if (key === "Enter") await page.getByRole("option", { name: option, selected: true }).waitFor();
      await box.press(key);
    };
    await box.fill("/d");
    await page.getByRole("option", { name: /deploy/ }).waitFor();
    await expectAccessible(page);
    await typeAndPress("/dr", /draw/, "Enter");
    expect(await box.inputValue()).toBe("/draw ");
    await typeAndPress("/dep", /deploy/, "Enter");
    await sees("deployed");
    await typeAndPress("/deploy s", /staging/, "Tab");
    expect(await box.inputValue()).toBe("/deploy staging");
    await typeAndPress("see @gui", /guide/, "Enter");
    expect([await box.inputValue(), await session.history()]).toEqual(["see @file:docs/guide.md ", []]);
  });

  test("files attach by button, paste and drop, with progress and errors, and the draft survives a refresh", async () => {
    const { page, box, button, sees, session } = await open();
    const { promise: hold, resolve } = Promise.withResolvers();
    await page.route("**/attachments", async (route) => hold.then(() => route.continue()), { times: 1 });
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button("Attach files").click()]);
    await chooser.setFiles({ name: "dot.png", mimeType: "image/png", buffer: Buffer.from(PNG, "base64") });
    await page.getByRole("progressbar", { name: "Uploading dot.png" }).waitFor();
    await box.fill("look at these");
    await box.press("Enter");
    await sees("dot.png is still uploading");
    resolve();

    const give = (how, name, size) =>
      box.evaluate(
        (element, [type, fileName, bytes]) => {
          const data = new DataTransfer();
          data.items.add(new File(["x".repeat(bytes)], fileName));
          const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
          element.dispatchEvent(type === "paste" ? new ClipboardEvent(type, options) : new DragEvent(type, options));
        },
        [how, name, size],
      );
    await give("paste", "pasted.txt", 1);
    await give("drop", "dropped.txt", 1);
    await give("drop", "big.txt", 2000);
    await sees("larger than 1000 bytes");
    await button("Remove big.txt").click();
    await page.getByRole("progressbar").first().waitFor({ state: "hidden" });

    await page.reload();
    expect(await box.inputValue()).toBe("look at these");
    await button("Send").click();
    await page.getByRole("img", { name: "dot.png" }).waitFor();
    await until(async () => (await session.messages()).length === 2);
    expect((await session.messages())[0].content.map(({ name, text }) => name ?? text)).toEqual([
      "dot.png",
      "pasted.txt",
      "dropped.txt",
      "look at these",
    ]);
    await page.reload();
    expect(await box.inputValue()).toBe("");
  });

  test("during a turn it steers and queues, shows what waits, and Stop hands that back", async () => {
    const { page, box, say, button, sees, session } = await open();
    holdReply();
    await say("go");
    await sees("so far");
    await say("later");
    await box.fill("now");
    await button("Steer").click();
    const waiting = page.getByRole("region", { name: "Waiting messages" }).getByRole("listitem");
    await until(async () => String(await waiting.allTextContents()) === "Steering now,Queued later");
    await expectAccessible(page);
    await button("Stop").click();
    await sees("Stopped.");
    expect([await box.inputValue(), (await session.history()).length]).toEqual(["now\n\nlater", 2]);
  });

  test("a refresh in mid-turn shows the reply so far, once, and carries on", async () => {
    const { page, say, sees } = await open();
    shared.model.script.push({ tool: "bash", args: { command: "true" } });
    const release = holdReply();
    await say("go");
    await sees("so far");
    await page.reload();
    await sees("so far");
    const rows = () => page.locator(".row").evaluateAll((all) => all.map(({ classList }) => classList[1]));
    expect(await rows()).toEqual(["user-row", "tool-row", "text-row"]);
    release();
    await sees("so far, and the rest");
    await page.getByRole("button", { name: "Fork from here" }).waitFor();
    expect(await rows()).toEqual(["user-row", "tool-row", "text-row"]);
  });

  test("take back and fork return an attachment as a chip", async () => {
    const { page, box, say, button, sees, session } = await open();
    const release = holdReply();
    await say("go");
    await sees("so far");
    const { attachment } = (await session.upload("notes.txt", "x")).body;
    await session.send("read it", { attachmentIds: [attachment.id], streamingBehavior: "followUp" });
    await button("Take back").click();
    await button("Remove notes.txt").waitFor();
    expect(await box.inputValue()).toBe("read it");

    release();
    await sees("and the rest");
    await box.press("Enter");
    await sees("echo:");
    await button("Fork from here").nth(1).click();
    await button("Fork").click();
    await page.getByRole("list", { name: "Attachments" }).getByText("notes.txt").waitFor();
    expect(await box.inputValue()).toBe("read it");
  });

  test("the Enter that confirms IME input, and Shift+Enter, send nothing", async () => {
    const { box, sees, session } = await open();
    await box.fill("にほん");
    await box.dispatchEvent("keydown", { key: "Enter", isComposing: true });
    await box.dispatchEvent("keydown", { key: "Enter", keyCode: 229 });
    await box.press("Shift+Enter");
    await box.pressSequentially("more");
    await box.press("Enter");
    await sees("echo:");
    expect((await session.history())[0]).toBe("user: にほん\nmore");
  });

  test("model and thinking are chosen, usage is shown, and the conversation forks and compacts", async () => {
    const { page, box, say, button, sees, seesNo, session } = await open();
    await button("Model: one").click();
    await page.getByRole("menuitemradio", { name: /two/ }).click();
    await button("Model: two").waitFor();
    await button(/^Thinking:/).click();
    await page.getByRole("menuitemradio", { name: "low", exact: true }).click();
    await button("Thinking: low").waitFor();
    for (const text of ["keep", "change me"]) {
      await say(text);
      await sees(`echo: ${text}`);
    }
    expect(shared.model.requests.at(-1)).toMatchObject({ model: "two", reasoning_effort: "low" });

    await button("Fork from here").nth(1).click();
    await button("Fork").click();
    await seesNo("echo: change me");
    await until(async () => (await box.inputValue()) === "change me");

    for (const letter of "abc") await session.ask(letter.repeat(60_000));
    await button(/^Usage/).click();
    await page.getByText("Tokens out").getByText("20").waitFor();
    shared.model.script.push("THE SUMMARY");
    await page.getByRole("menuitem", { name: /Compact/ }).click();
    await button(/was summarised/).click();
    await sees("THE SUMMARY");
    expect(textOf(shared.model.requests.at(-1).messages.at(-1))).toContain("keep");
  });

  test("on a phone nothing overflows, and the composer stays above the keyboard", async () => {
    const { page, box, button, sees, session } = await open({
      viewport: { width: 390, height: 800 },
      isMobile: true,
      hasTouch: true,
    });
    shared.model.script.push(`${"x".repeat(300)}\n\n\`\`\`\n${"y".repeat(300)}\n\`\`\`\nthe end`);
    await box.fill("go");
    await button("Send").tap();
    await sees("the end");
    holdReply();
    await session.send("busy");
    await box.fill("more");
    await button("Steer").waitFor();
    await page.setViewportSize({ width: 390, height: 420 });
    await until(async () => {
      const { y, height } = await page.locator(".composer").boundingBox();
      return y + height <= 420 && (await page.getByText("so far").boundingBox()).y < y;
    });
    expect(
      await page
        .locator("html, .scroller, .composer-bar")
        .evaluateAll((all) => all.map((one) => one.scrollWidth - one.clientWidth)),
    ).toEqual([0, 0, 0]);
    await expectAccessible(page);
    await button("Show sessions").tap();
    await page.getByRole("link", { name: /go/ }).first().tap();
    await box.waitFor();
  });
});
