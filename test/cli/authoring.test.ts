import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startAgent } from "../../dist/testing.js";
import {
  agentWith,
  descendants,
  newMachine,
  PI_WEB,
  ROOT,
  running,
  serviceFiles,
  textOf,
  tool,
  until,
  writeFiles,
} from "../support/index.ts";

const AGENT = agentWith(
  { log: '() => console.warn("Careful")' },
  {
    fields: `noTools: "builtin",
    customTools: [${tool("count", 'return String(await kit.getAgentState().update("n", (n = 0) => n + 1))')}, ${tool("ask", 'return String(await ctx.ui.confirm("Sure?", ""))')}],
    extensions: [(pi) => pi.registerCommand("hello", { handler() {} })],
    subscriptions: [{ name: "daily", on: "time:cron", cron: "0 9 1 1 *" }]`,
  },
);

async function inAgent(files = AGENT) {
  const machine = await newMachine();
  machine.write(files);
  const start = (...args) => machine.piWeb(args, { cwd: machine.agentDir });
  return { machine, model: machine.model, start, piWeb: (...args) => start(...args).exited };
}

test("check prints what an agent has, and exits 1 only on an error", async () => {
  const { machine, piWeb } = await inAgent();
  const good = await piWeb("check");
  expect([good.exitCode, good.stdout.replace(/ +/g, " ").trim().split("\n ")]).toEqual([
    0,
    [
      "Model scripted/one",
      "Tools count, ask",
      "Routes GET|POST /agent-routes/log",
      expect.stringMatching(/^Commands .*\/hello/),
      "Subscriptions daily: time:cron 0 9 1 1 *\nNo problems.",
    ],
  ]);
  machine.write("export default { systemPromt: 1 };");
  expect(await piWeb("check")).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining('Warning: Unknown field "systemPromt"'),
  });
  machine.write({ "index.ts": "export default {\n  routes: 1,\n};", ...serviceFiles("Bad", "") });
  const { exitCode, stdout } = await piWeb("check", "--json");
  expect([exitCode, JSON.parse(stdout).problems.map(({ message }) => message)]).toEqual([
    1,
    [expect.stringMatching(/manifest\.json/), expect.stringMatching(/index\.ts:2/)],
  ]);
  expect(readdirSync(join(machine.home, ".pi-web"))).not.toContain("data");
});

describe("run", () => {
  test("prints the reply as it comes, with what is piped in and attached", async () => {
    const { machine, model, start } = await inAgent();
    const hold = Promise.withResolvers();
    model.script.push({ deltas: ["First ", "second"], hold: hold.promise });
    const command = start("run", "Hi");
    await command.printed(/First /);
    const processes = descendants(command.child.pid).map(({ pid }) => pid);
    hold.resolve();
    expect(await command.exited).toMatchObject({ exitCode: 0, stdout: "First second\n", stderr: "" });
    await until(() => running(processes).length === 0);

    writeFiles(machine.cwd, { "my notes.txt": "x" });
    const script = `printf '\\357\\273\\277piped é' | "$@" run agent 'Read this' -a 'my notes.txt' --json`;
    const { stdout } = await machine.run(["sh", "-c", script, "sh", ...PI_WEB]).exited;
    expect(JSON.parse(stdout)).toMatchObject({ sessionId: expect.any(String), toolCalls: [], usage: { input: 10 } });
    expect(textOf(model.requests.at(-1).messages.at(-1))).toMatch(/name=my notes.txt\]\n\nRead this\n\npiped é$/);
  });

  test("shares the agent's data: by itself, several at once, and through a running host", async () => {
    const { machine, piWeb } = await inAgent();
    const count = async (...args) => (await piWeb("run", "call count", ...args)).stdout;
    expect((await Promise.all([count(), count(), count()])).sort()).toEqual([1, 2, 3].map((n) => `tool said: ${n}\n`));
    const host = await machine.serve();
    expect(await count("--session", "default")).toBe("tool said: 4\n");
    expect(await host.session.history()).toHaveLength(4);
    expect(await count("--stub")).toBe("count returned: 1\n");
    expect((await piWeb("check")).exitCode).toBe(0);

    await host.session.route("log");
    expect((await piWeb("logs")).stdout).toMatch(/Z console Careful\n$/);
    expect((await piWeb("sessions")).stdout.match(/call count/g)).toHaveLength(4);
    const following = machine.piWeb(["logs", "agent", "--follow", "--json"]);
    await following.printed(/Careful/);
    await host.session.route("log");
    await following.printed(/Careful.*\n.*Careful/);
    await host.stop("SIGKILL");
    expect(await piWeb("logs")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("No host is serving") });
    expect(JSON.parse((await piWeb("sessions", "--json", "-n", "2")).stdout).sessions).toHaveLength(2);
  });

  test("its status says how it ended", async () => {
    const { machine, model, start, piWeb } = await inAgent();
    expect(await piWeb("run", "call ask")).toMatchObject({
      exitCode: 0,
      stdout: "tool said: false\n",
      stderr: expect.stringContaining('"Sure?", so it is cancelled'),
    });
    model.script.push({ status: 400 }, { deltas: ["Slow"], hold: new Promise(() => {}) });
    expect(await piWeb("run", "Hi")).toMatchObject({
      exitCode: 1,
      stdout: "",
      stderr: expect.stringContaining("scripted 400"),
    });
    const slow = start("run", "Hi");
    await slow.printed(/Slow/);
    expect((await slow.stop("SIGINT")).exitCode).toBe(130);
    expect(await piWeb("run", "Hi", "-a", "missing.txt")).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("missing.txt"),
    });
    machine.write("export default {");
    const broken = await piWeb("run", "Hi", "--json");
    expect([broken.exitCode, JSON.parse(broken.stdout).error.code]).toEqual([2, "AGENT_LOAD_FAILED"]);
  });
});

test("init overwrites nothing, and knows its examples", async () => {
  const { piWeb } = await inAgent();
  expect(await piWeb("init")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("already has index.ts") });
  expect(await piWeb("init", "new", "-t", "nope")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("daily-digest"),
  });
});

test("each command's help has examples", async () => {
  const { piWeb } = await inAgent();
  const names = [
    ...(await piWeb("--help")).stdout
      .split("Commands:")[1]
      .split("Examples:")[0]
      .matchAll(/^ {2}(\w+)/gm),
  ].map(([, name]) => name);
  expect(names).toEqual(expect.arrayContaining(["init", "check", "run", "sessions", "logs", "backup"]));
  for (const name of names) expect((await piWeb(name, "--help")).stdout).toContain(`Examples:\n  pi-web ${name}`);
});

describe("pi-web-runner/testing", () => {
  test("drives routes, messages and events, with the script in place of the agent's own model", async () => {
    const { machine } = await inAgent(
      AGENT.replace("noTools", 'model: { provider: "anthropic", modelId: "claude-x" }, noTools'),
    );
    await using agent = await startAgent(machine.agentDir, { script: [{ tool: "count" }, "One."] });
    expect(await agent.ask("Count")).toMatchObject({ text: "One.", toolCalls: [{ name: "count" }] });
    expect(await agent.history()).toHaveLength(4);
    await expect(agent.route("nope")).rejects.toMatchObject({ code: "ROUTE_NOT_FOUND" });
    await agent.request("POST", "/api/routes", {
      eventType: "a:b",
      target: { kind: "spawn" },
      promptTemplate: "call count",
    });
    expect(await agent.publish("a:b")).toMatchObject([{ result: "tool said: 2" }]);
  });

  test("says why an agent did not start", async () => {
    const { machine } = await inAgent("export default {");
    await expect(startAgent(machine.agentDir)).rejects.toThrow("index.ts:1");
    await expect(startAgent(join(ROOT, "nowhere"))).rejects.toThrow("does not exist");
  });
});
