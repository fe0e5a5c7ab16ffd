import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  MCP_FILES,
  newMachine,
  replyOf,
  serviceWith,
  textOf,
  until,
  untilService,
  untilTrigger,
  writeFiles,
} from "../support/index.ts";

const AGENT = "export default {};";

function writePackage(machine, overlay = {}, files = {}) {
  const service = (id) =>
    `import { writeFileSync } from "node:fs"; writeFileSync(${JSON.stringify(join(machine.root, `imported-${id}`))}, ""); ${serviceWith(id)}`;
  const services = ["one", "two"].map((id) => ({ id, label: id, entry: `./${id}/index.ts` }));
  return writeFiles(join(machine.root, "my package"), {
    "package.json": {
      name: "my-package",
      version: "1.0.0",
      pi: { pizzapi: { schemaVersion: 1, services, ...overlay } },
    },
    "one/index.ts": service("one"),
    "one/sigils.json": [{ type: "thing", label: "Thing" }],
    "two/index.ts": service("two"),
    ...files,
  });
}

async function piWeb(machine, ...args) {
  const { exitCode, output } = await machine.piWeb(args).exited;
  return `${exitCode} ${output.trim()}`;
}

const servicesOf = async (host) => (await host.get("/api/services")).body.services.map(({ id }) => id);

test("a package's services run only while they are granted, and are not imported before", async () => {
  const machine = await newMachine();
  const dir = writePackage(machine);
  const config = join(
    writeFiles(machine.home, { ".pizzapi/config.json": '\uFEFF{"apiKey":"kept"}\r\n' }),
    ".pizzapi/config.json",
  );
  expect(await piWeb(machine, "install", "../my package")).toMatch(/^0 .*Not granted: one, two/s);
  expect(JSON.parse(readFileSync(join(machine.piDir, "settings.json"), "utf8")).packages).toEqual([
    { source: expect.any(String) },
  ]);
  const host = await machine.serve(AGENT);
  await host.post("/api/services/rescan");
  expect(await servicesOf(host)).toEqual([]);

  expect(await piWeb(machine, "config", "grant", dir, "three")).toMatch(/^1 .*declares no service "three"/);
  expect(await piWeb(machine, "config", "grant", dir, "one")).toBe("0 Granted: one");
  expect((await untilService(host, "one")).sigils).toMatchObject([{ type: "thing" }]);
  expect(await piWeb(machine, "list")).toBe(`0 local:${dir}  user  services:[one, two (not granted)]`);
  expect(existsSync(join(machine.root, "imported-two"))).toBe(false);
  expect(JSON.parse(readFileSync(config, "utf8"))).toEqual({
    apiKey: "kept",
    overlayServiceGrants: [{ package: `local:${dir}`, services: ["one"] }],
  });

  await piWeb(machine, "install", dir, "--allow-daemon-services");
  await untilService(host, "two");
  expect(await piWeb(machine, "config", "revoke", dir, "one")).toBe("0 Revoked: one");
  await until(async () => (await servicesOf(host)).join() === "two");
  expect(await piWeb(machine, "uninstall", dir)).toMatch(/^0 .*Removed/s);
  await until(async () => (await servicesOf(host)).length === 0);
  expect(await piWeb(machine, "list")).toBe("0 No packages are installed.");

  writeFiles(machine.home, { ".pizzapi/config.json": "{ broken" });
  expect(await piWeb(machine, "install", dir, "--allow-daemon-services")).toMatch(/^1 .*config\.json/);
  expect(readFileSync(config, "utf8")).toBe("{ broken");
});

test("a package that pi installed does not have its service imported as an extension", async () => {
  const machine = await newMachine();
  const dir = writePackage(
    machine,
    { services: [{ id: "one", label: "One" }] },
    { "index.ts": 'import "./one/index.ts";' },
  );
  machine.configureModel({ packages: [dir] });
  await machine.serve(AGENT);
  expect(existsSync(join(machine.root, "imported-one"))).toBe(false);
});

test("an npm package is granted by its name, and a service can be turned off", async () => {
  const machine = await newMachine();
  execFileSync("npm", ["pack", "--silent", "--pack-destination", machine.root], { cwd: writePackage(machine) });
  const source = `npm:my-package@file:${join(machine.root, "my-package-1.0.0.tgz")}`;
  expect(await piWeb(machine, "install", source, "--allow-daemon-services")).toMatch(
    /^0 .*Installed npm:my-package\nGranted: one, two/s,
  );
  const host = await machine.serve(AGENT, { env: { PIZZAPI_DISABLED_RUNNER_SERVICES: "two" } });
  await untilService(host, "one");
  expect(await servicesOf(host)).toEqual(["one"]);
});

test("an overlay's rules, MCP servers and agents reach sessions", async () => {
  const machine = await newMachine();
  const { model } = machine;
  const dir = writePackage(
    machine,
    { rules: ["./rules"], agents: ["./scout.md"], mcp: "./mcp.json" },
    {
      "rules/tone.md": "\uFEFFAlways be kind.\r\n",
      "scout.md":
        "\uFEFF---\r\nname: scout\r\ndescription: Looks around\r\ntools: read, ls\r\nmodel: two\r\n---\r\nYou only look.\r\n",
      "mcp.json": {
        mcp: { servers: [{ name: "packaged", command: process.execPath, args: ["@PACKAGE_ROOT@/server.cjs"] }] },
      },
      "server.cjs": MCP_FILES["server.cjs"],
    },
  );
  await piWeb(machine, "install", dir, "--no-allow-daemon-services");
  const local = { ...MCP_FILES[".pi/mcp.json"].mcpServers.local, args: ["@PROJECT_DIR@/server.cjs"] };
  const { session } = await machine.serve({
    "index.ts": AGENT,
    ...MCP_FILES,
    ".pi/mcp.json": { mcpServers: { local } },
  });
  for (const server of ["packaged", "local"])
    expect(replyOf(await session.ask(`call mcp__${server}__where`))).toContain(machine.agentDir);
  expect(textOf(model.requests[0].messages[0])).toMatch(/- scout: Looks around\s+Always be kind\./);

  expect(replyOf(await session.ask('call spawn_session {"prompt":"Go","agent":"spy"}'))).toContain("There are: scout");
  await session.ask('call spawn_session {"prompt":"Go","agent":"scout"}');
  await untilTrigger(session, "lifecycle:session_complete");
  const request = model.requests.find(({ messages }) => textOf(messages[0]).includes("You only look."));
  expect([request.model, request.tools.map((tool) => tool.function.name).sort()]).toEqual(["two", ["ls", "read"]]);
});

test.each([
  [{ rule: [] }, /pi\.pizzapi\.rule: is not a known field/],
  [{ rules: ["./missing.md"] }, /missing\.md does not exist/],
  [{ rules: ["./link.md"] }, /link\.md lies outside the package/],
])("a fault voids the whole overlay (%#)", async (overlay, cause) => {
  const machine = await newMachine();
  const dir = writePackage(machine, overlay, { "index.ts": AGENT });
  symlinkSync(join(machine.piDir, "settings.json"), join(dir, "link.md"));
  const host = await machine.serve(undefined, { source: dir });
  await host.printed(/A service is not run/);
  expect((await host.get("/api/services")).body).toMatchObject({
    services: [],
    problems: [expect.stringMatching(cause)],
  });
  expect(await host.session.log()).toMatch(cause);
});
