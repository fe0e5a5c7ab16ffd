import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newMachine, ROOT } from "../support/index.ts";

test("pi still has every unexported part that the runner reaches for", async () => {
  const machine = await newMachine();
  const script = `
    import { readFileSync } from "node:fs";
    import * as reach from ${JSON.stringify(join(ROOT, "src/runner/pi.ts"))};
    const { pi, ai, piModules } = reach;
    const manager = pi.SessionManager.create(process.cwd(), process.cwd());
    reach.writeFromStart(manager);
    reach.beforeAppend(manager, (entry) => Object.assign(entry, { mark: 1 }));
    const id = manager.appendCustomEntry("test");
    const fetchBefore = fetch;
    reach.configureHttp(pi.SettingsManager.inMemory({ httpProxy: "http://127.0.0.1:1" }));
    console.log(JSON.stringify({
      file: manager.getSessionFile(),
      knowsLastEntry: reach.lastEntryId(manager) === id,
      isOnePi: piModules["@earendil-works/pi-coding-agent"].AgentSession === pi.AgentSession,
      ai: [ai.Type.Object, ai.fauxProvider, ai.InMemoryCredentialStore].map((part) => typeof part),
      loader: Object.keys(await import(reach.jitiLoaderUrl)),
      apis: await Promise.all([...reach.PRELOADED_APIS, "cli"].map(async (api) => typeof (await reach.preloadApi(api))?.streamSimple)),
      http: [fetch !== fetchBefore, process.env.HTTPS_PROXY],
    }));`;
  const { stdout, stderr } = await machine.run([process.execPath, "--input-type=module", "-e", script]).exited;
  expect(stderr).not.toContain("Error");
  const { file, ...found } = JSON.parse(stdout);
  expect(found).toEqual({
    knowsLastEntry: true,
    isOnePi: true,
    ai: ["function", "function", "function"],
    loader: ["createJiti"],
    apis: ["function", "function", "function", "function", "undefined"],
    http: [true, "http://127.0.0.1:1"],
  });
  expect(existsSync(file)).toBe(true);
  expect(
    readFileSync(file, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toMatchObject([{ type: "session" }, { mark: 1 }]);
});
