import { execFileSync } from "node:child_process";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  agentWith,
  descendants,
  Host,
  newMachine,
  ROOT,
  replyOf,
  running,
  until,
  writeFiles,
} from "../support/index.ts";

/** The Node that npm was started with, which may be too old for pi. */
const SYSTEM_NODE = process.env.PI_WEB_SYSTEM_NODE ?? process.execPath;

test("installed elsewhere from its tarball, pi-web starts an agent that has types and a test, and serves one", async () => {
  const machine = await newMachine();
  const npm = (cwd, ...args) => execFileSync("npm", args, { cwd, encoding: "utf8", stdio: "pipe" });
  // Packed from a copy, since packing builds, and other tests are running this build.
  const copy = join(machine.root, "copy");
  cpSync(ROOT, copy, {
    recursive: true,
    filter: (path) => !/^(node_modules|dist|\.git)$/.test(path.slice(ROOT.length)),
  });
  const tarball = join(copy, npm(copy, "pack").trim().split("\n").at(-1));
  writeFiles(machine.cwd, { "package.json": { private: true, type: "module" } });
  npm(machine.cwd, "install", "--prefer-offline", "--no-audit", tarball);

  const npx = (cwd, ...args) =>
    machine.run([SYSTEM_NODE, join(machine.cwd, "node_modules/.bin/pi-web"), ...args], { cwd }).exited;
  // One inside the project that installed it, and one elsewhere, as after a global install.
  for (const dir of [join(machine.cwd, "made"), join(machine.root, "My agent")]) {
    expect((await npx(machine.root, "init", dir)).exitCode).toBe(0);
    writeFiles(dir, {
      "typed.ts": `import * as z from "zod"; import { Type } from "@earendil-works/pi-ai"; import { defineRoute } from "@blksails/pi-web-agent-kit";
      defineRoute({ name: "a", body: z.object({ n: z.number() }), handler: ({ body }) => Type.Literal(body.n.trim()) });`,
    });
    const { stdout } = await machine.run([process.execPath, join(ROOT, "node_modules/typescript/bin/tsc")], {
      cwd: dir,
    }).exited;
    expect(stdout.trim().split("\n")).toEqual([
      expect.stringMatching(/^typed\.ts.*'trim' does not exist on type 'number'/),
    ]);
    expect(await machine.run([SYSTEM_NODE, "--test"], { cwd: dir }).exited).toMatchObject({
      exitCode: 0,
      stdout: expect.stringMatching(/pass 1/),
    });
  }

  machine.write(`import { defineAgent } from "pi-web-runner/kit";
    export default defineAgent({ routes: [{ name: "ping", handler: ({ method }) => method }] });`);
  const command = [SYSTEM_NODE, join(machine.cwd, "node_modules/.bin/pi-web"), "./agent", "--port", "0"];
  const host = await machine.run(command, { as: Host }).ready();
  expect(await host.session.route("ping")).toBe("GET");
  expect(replyOf(await host.session.ask("hi"))).toBe("echo: hi");
}, 600_000);

test("PI_WEB_NODE names the Node to run on, and the host does not outlive its launcher", async () => {
  const machine = await newMachine();
  const node = join(machine.root, "other-node");
  writeFiles(machine.root, { "other-node": `#!/bin/sh\nexport RELAUNCHED=yes\nexec "${process.execPath}" "$@"\n` });
  execFileSync("chmod", ["+x", node]);
  const host = await machine.serve(agentWith({ ran: "() => process.env.RELAUNCHED" }), { env: { PI_WEB_NODE: node } });
  expect(await host.session.route("ran")).toBe("yes");
  const processes = descendants(host.child.pid).map(({ pid }) => pid);
  await host.stop("SIGKILL");
  await until(() => running(processes).length === 0, 5000);

  const missing = await machine.piWeb(["token"], { env: { PI_WEB_NODE: "/no/node" } }).exited;
  expect([missing.exitCode, missing.stderr]).toEqual([1, expect.stringContaining("cannot run /no/node")]);
});
