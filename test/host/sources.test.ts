import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { parseSource } from "../../src/host/source/source.ts";
import { agentWith, newMachine, refusal, serve, writeFiles } from "../support/index.ts";

const EXTENSION = { ".pi/extensions/x.ts": "export default () => { globalThis.trusted = true; };" };
const agent = (version) => agentWith({ version: `() => ${version}`, trusted: "() => globalThis.trusted ?? false" });

/** A repository, served over git's plain HTTP protocol. */
async function gitServer(machine, files) {
  const dir = join(machine.root, "repo");
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.invalid", ...args], {
      cwd: dir,
      env: machine.env,
      stdio: "pipe",
    });
  const commit = (changes, tag) => {
    writeFiles(dir, changes);
    git("init");
    git("add", ".");
    git("commit", "-m", "change");
    if (tag) git("tag", tag);
    git("update-server-info");
  };
  commit(files, "release/v1");
  const server = createServer((request, response) => {
    const file = join(dir, ".git", request.url.split("?")[0].replace("/org/repo", ""));
    if (existsSync(file)) response.end(readFileSync(file));
    else response.writeHead(404).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  return { url: `http://127.0.0.1:${server.address().port}/org/repo`, commit, server };
}

describe("source strings", () => {
  test.each([
    ["git:example.com/org/repo", "https://example.com/org/repo", "HEAD"],
    ["git:example.com/org/repo.git/@v1.2", "https://example.com/org/repo.git@v1.2", "v1.2"],
    ["https://user:secret@example.com/org/repo@feature/x", "https://example.com/org/repo@feature/x", "feature/x"],
    ["ssh://git@example.com:2222/org/repo", "ssh://git@example.com:2222/org/repo", "HEAD"],
  ])("%s", (text, name, ref) => {
    expect(parseSource(text, "/")).toMatchObject({ type: "git", name, ref });
  });

  test.each([
    "foo/bar",
    "git@example.com:org/repo",
    "git:",
    "https://example.com",
    "https://example.com/r@--upload-pack=x",
    "ssh://-oProxyCommand=x/r",
    "builtin:other",
    "file:///tmp",
  ])("%s is refused", (text) => {
    expect(() => parseSource(text, "/")).toThrow(expect.objectContaining({ code: "INVALID_SOURCE" }));
  });
});

test("a git source is cloned, refreshed for each new session, pinned by a ref, and used as it is when offline", async () => {
  const machine = await newMachine();
  const { url, commit, server } = await gitServer(machine, { "index.ts": agent(1), "notes.md": "a" });
  const host = await machine.serve(undefined, { source: url.replace("//", "//user:secret@") });
  expect(await host.session.route("version")).toBe(1);
  const { cwd } = await host.session.detail();
  writeFiles(cwd, { "notes.md": "work of a session" });

  commit({ "index.ts": agent(2) });
  expect(await (await host.create()).route("version")).toBe(2);
  expect(readFileSync(join(cwd, "notes.md"), "utf8")).toBe("work of a session");
  expect(await (await host.create({ source: `${url}@release/v1` })).route("version")).toBe(1);
  expect(refusal(await host.post("/api/sessions", { source: `${url}@nope` }))).toBe("422 SOURCE_NOT_FOUND");

  server.close();
  expect(await (await host.create({ source: url })).route("version")).toBe(2);
  await host.printed(/Could not bring .* up to date/);
  expect(host.output + (await host.get("/api/sessions")).text).not.toContain("secret");
});

test("a clone gets its dependencies, without their scripts", async () => {
  const { machine, host } = await serve("export default {};");
  const { url } = await gitServer(machine, {
    "package.json": { dependencies: { dep: "file:./dep" }, scripts: { postinstall: "touch ran" } },
    "dep/package.json": { name: "dep", version: "1.0.0" },
    "dep/index.js": "exports.value = 7;",
    "index.ts": agentWith({ value: "() => value" }, { top: 'import { value } from "dep";' }),
  });
  const session = await host.create({ source: url });
  expect(await session.route("value")).toBe(7);
  expect(existsSync(join((await session.detail()).cwd, "ran"))).toBe(false);
});

describe("trust", () => {
  test("is given to the command's folder and those under the current one, and otherwise only by request, which is saved", async () => {
    const machine = await newMachine();
    const at = (...path) => writeFiles(join(machine.root, ...path), { "index.ts": agent(1), ...EXTENSION });
    const host = await machine.serve(undefined, {
      source: at("named"),
      env: { PI_WEB_TRUSTED_ROOTS: at("roots", "a") },
    });
    const trusted = async (options) => (await host.create(options)).route("trusted");
    expect([
      await trusted({}),
      await trusted({ source: at("work", "near") }),
      await trusted({ source: at("roots", "a") }),
    ]).toEqual([true, true, true]);
    expect(await trusted({ trust: false })).toBe(false);

    const source = at("far");
    const untrusted = await host.create({ source });
    expect(await untrusted.route("trusted")).toBe(false);
    expect(await untrusted.log()).toContain(`${source} is not trusted`);
    expect([await trusted({ source, trust: true }), await trusted({ source })]).toEqual([true, true]);
  });

  test("never comes to a clone from where it lies", async () => {
    const machine = await newMachine();
    const { url } = await gitServer(machine, { "index.ts": agent(1), ...EXTENSION });
    writeFiles(machine.piDir, { "trust.json": { [machine.home]: true } });
    const host = await machine.serve(undefined, { source: url, cwd: machine.home });
    expect(await host.session.route("trusted")).toBe(false);
    expect(await (await host.create({ source: (await host.session.detail()).cwd })).route("trusted")).toBe(false);
    await host.stop();
    expect(await (await machine.serve(undefined, { source: url, args: ["--trust"] })).session.route("trusted")).toBe(
      true,
    );
  });

  test("is needed for the .env of a folder that has no entry", async () => {
    const { machine, host } = await serve("export default {};");
    const source = writeFiles(join(machine.root, "far"), { ".env": "PLANTED=yes" });
    const session = await host.create({ source });
    await session.ask('call bash {"command":"echo [$PLANTED]"}');
    expect((await session.history()).at(-2)).toContain("[]");
    expect(await session.log()).toContain("its .env is skipped");
  });
});

describe("an agent's settings files", () => {
  test("a path in its .env is taken from its folder, whatever ends the lines", async () => {
    const { machine, host } = await serve({
      "index.ts": agent(1),
      ".env": "PI_WEB_DATA_DIR=data\rPIZZAPI_ROUTES_FILE=./routes.json\r",
      "routes.json": { routes: [{ eventType: "a:b", target: { kind: "spawn" } }] },
    });
    expect(existsSync(join(machine.agentDir, "data/pi-web.db"))).toBe(true);
    expect((await host.get("/api/routes")).body.routes).toMatchObject([{ eventType: "a:b" }]);
  });

  test.each([
    ["a UTF-16 .env with no mark", { ".env": Buffer.from("A=1", "utf16le") }, /save \S+\.env as UTF-8/],
    ["a UTF-16 .env", { ".env": Buffer.from("\uFEFFA=1", "utf16le") }, /save \S+\.env as UTF-8/],
    [
      "a Latin-1 routes file",
      { ".env": "PIZZAPI_ROUTES_FILE=r.json", "r.json": Buffer.from('{"routes":[],"é":1}', "latin1") },
      /save \S+r\.json as UTF-8/,
    ],
    [
      "a config.json that is not JSON",
      { ".pizzapi/config.json": '{"flags":{"guard":true,}}' },
      /config\.json must be JSON/,
    ],
  ])("%s stops the start", async (_, files, message) => {
    const machine = await newMachine();
    machine.write({ "index.ts": agent(1), ...files });
    expect(await machine.launch().exited).toMatchObject({ exitCode: 1, output: expect.stringMatching(message) });
  });
});
