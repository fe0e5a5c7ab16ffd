import { join } from "node:path";
import { expect, test } from "vitest";
import { agentWith, newMachine, ROOT } from "../support/index.ts";

const BOOTSTRAP = [process.execPath, join(ROOT, "runner-bootstrap.mjs")];

test("a runner started by hand speaks JSONL on stdin and stdout, and keeps a session by its id", async () => {
  const machine = await newMachine();
  const top = 'import { writeSync } from "node:fs"; console.log("noise");';
  machine.write(agentWith({ ping: '() => { writeSync(1, "stray"); return 1; }' }, { top }));
  const start = () =>
    machine.run([
      ...BOOTSTRAP,
      "--agent",
      "agent/index.ts",
      `--cwd=${machine.agentDir}`,
      "--session-id",
      "mine",
      "--model",
      "two",
    ]);
  const send = (runner, frame) => runner.child.stdin.write(`${JSON.stringify(frame)}\n`);

  const first = start();
  first.child.stdin.write("not json\n");
  send(first, { type: "route", id: "r", name: "ping", method: "GET", query: {} });
  send(first, { type: "prompt", message: "hi" });
  await first.printed(/"agent_settled"/);
  first.child.stdin.end();
  expect((await first.exited).exitCode).toBe(0);
  const frames = first.stdout
    .split("\n")
    .filter((line) => line && line !== "stray")
    .map((line) => JSON.parse(line));
  expect(frames).toContainEqual({ type: "response", id: "r", command: "route", success: true, data: "1" });
  expect(frames).toContainEqual(expect.objectContaining({ command: "parse", success: false }));
  expect(machine.model.requests[0].model).toBe("two");

  const second = start();
  send(second, { type: "get_last_assistant_text" });
  expect((await second.printed(/"text":"(.*?)"/))[1]).toBe("echo: hi");
});

test("it exits 2 without --agent, and 1 with the cause when the agent is broken", async () => {
  const machine = await newMachine();
  expect(await machine.run(BOOTSTRAP).exited).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("--agent is required"),
  });
  machine.write('throw new Error("broken");');
  const broken = await machine.run([...BOOTSTRAP, "--agent", "agent/index.ts"]).exited;
  expect(broken).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining('"AGENT_LOAD_FAILED","message":"broken'),
  });
});
