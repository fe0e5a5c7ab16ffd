import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { TOKEN } from "./host.ts";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
const onPath = (process.env.PATH ?? "").split(delimiter).flatMap((dir) => NAMES.map((name) => join(dir, name)));

export const CHROMIUM = process.env.PI_WEB_CHROMIUM || onPath.find(existsSync);
export const NO_CHROMIUM =
  "Chromium was not found. Install it (on Debian: apt-get install chromium), or set PI_WEB_CHROMIUM.";

export function launchChromium() {
  return chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
}

/** Opens a session as the printed link does, and waits until its conversation has been read. */
export async function openSession(context, { host, id }) {
  const page = await context.newPage();
  await page.goto(`${host.url}/s/${id}?token=${TOKEN}`);
  await page.locator(".row, .empty").first().waitFor();
  return page;
}

/** Gives a session a long history, by adding to its transcript while it is stopped. */
export async function fillHistory(session, count, padding = "") {
  await session.ask("first");
  const file = (await session.detail()).stats.sessionFile;
  await session.stop();
  const [question, answer] = readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .slice(-2)
    .map((line) => JSON.parse(line));
  const lines = Array.from({ length: count - 2 }, (_, at) => {
    const text = at % 2 ? `Answer ${at} has **several** words.\n\n- and\n- a list` : `Question ${at}`;
    const { message, timestamp } = at % 2 ? answer : question;
    const entry = {
      type: "message",
      id: `e${at}`,
      parentId: at ? `e${at - 1}` : answer.id,
      timestamp,
      message: { ...message, content: [{ type: "text", text: text + padding }] },
    };
    return `${JSON.stringify(entry)}\n`;
  });
  appendFileSync(file, lines.join(""));
  await session.host.create({ resumeId: session.id });
}
