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

  test("while its message waits, it leaves another's turn and dialog alone, and Ctrl-C withdraws only that", async () => {
    const { machine, start } = await inAgent();
    const { session } = await machine.serve();
    const stream = await session.stream();
    const theirs = session.post("/ask", { message: "call ask" });
    const request = await stream.request("confirm");
    const queued = async () => (await session.get("/queue")).body.followUp;
    await session.send("before");
    const command = start("run", "-s", "default", "cancelled");
    await until(async () => (await queued()).length === 2, 30_000);
    const after = session.post("/ask", { message: "after" });
    await until(async () => (await queued()).length === 3);
    expect(await command.stop("SIGINT")).toMatchObject({ exitCode: 130, output: "" });
    await expect.poll(queued).toEqual(["before", "after"]);
    await session.answer(request, { confirmed: true });
    expect([(await theirs).body.text, (await after).body.text]).toEqual(["tool said: true", "echo: after"]);
    expect((await session.history()).join()).not.toContain("cancelled");

    machine.model.script.push({ deltas: ["Slow"], hold: new Promise(() => {}) });
    const own = start("run", "-s", "default", "Hi");
    await own.printed(/Slow/);
    await own.stop("SIGINT");
    await expect.poll(async () => (await session.messages()).at(-1).stopReason).toBe("aborted");
  });

  test("a lone argument that names an agent is not the prompt", async () => {
    const { machine, model } = await inAgent();
    const piped = (source) => machine.run(["sh", "-c", `echo a diff | "$@" run ${source}`, "sh", ...PI_WEB]).exited;
    for (const source of ["./agent", "agent"]) {
      expect((await piped(source)).stdout).toBe("echo: a diff\n\n");
      expect(model.requests.at(-1).tools.map((one) => one.function.name)).toEqual(["count", "ask"]);
    }
    expect(await piped("./agnet")).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("does not exist") });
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
      .matchAll(/^ {2}([\w-]+)/gm),
  ].map(([, name]) => name);
  expect(names).toEqual(expect.arrayContaining(["init", "check", "run", "sessions", "logs", "backup"]));
  for (const name of names) expect((await piWeb(name, "--help")).stdout).toContain(`Examples:\n  pi-web ${name}`);
  for (const verb of ["create", "list", "revoke"])
    expect((await piWeb("token", verb, "--help")).stdout).toContain(`Examples:\n  pi-web token ${verb}`);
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

  test("finds the files that the agent's .env names", async () => {
    const routes = { routes: [{ eventType: "a:b", target: { kind: "spawn" }, promptTemplate: "call count" }] };
    const { machine } = await inAgent({ "index.ts": AGENT, ".env": "PIZZAPI_ROUTES_FILE=r.json", "r.json": routes });
    await using agent = await startAgent(machine.agentDir);
    expect(await agent.publish("a:b")).toMatchObject([{ result: "tool said: 1" }]);
  });

  test("says why an agent did not start", async () => {
    const { machine } = await inAgent("export default {");
    await expect(startAgent(machine.agentDir)).rejects.toThrow("index.ts:1");
    await expect(startAgent(join(ROOT, "nowhere"))).rejects.toThrow("does not exist");
  });
});
