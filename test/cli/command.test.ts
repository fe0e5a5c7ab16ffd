import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, onTestFinished, test } from "vitest";
import { agentWith, newMachine, ROOT, serve, TOKEN, until, writeFiles } from "../support/index.ts";

const AGENT = agentWith({ ping: "() => 1", env: "({ query }) => process.env[query.name]" });

/** Holds the port, unless something else already does. */
async function occupy(port) {
  const server = createServer();
  await once(server.listen(port, "127.0.0.1"), "listening").catch(() => {});
  onTestFinished(() => server.close());
  return server.address()?.port;
}

test("the terminal shows the link, the data, the session, the model and a curl line that works for each route", async () => {
  const code = AGENT.replace("routes: [", 'routes: [{ name: "post", methods: ["POST"], handler: () => "posted" }, ');
  const { machine, host } = await serve(`console.log("\\x1b]0;title\\x07own log");${code}`);
  await host.printed(/agent-routes\/env/);
  for (const text of [
    `Link     ${host.url}/?token=${TOKEN}`,
    `Data     ${machine.home}/.pi-web/data/agent-`,
    "Model    scripted/one",
    "console own log",
  ]) {
    expect(host.stdout).toContain(text);
  }
  expect(host.stdout).not.toContain("\x1b");
  const answers = await Promise.all(
    host.stdout.match(/curl .*/g).map((line) => machine.run(["sh", "-c", line]).exited),
  );
  expect(answers.map(({ stdout }) => stdout)).toEqual(['"posted"', "1", "null"]);
});

test("--json prints only JSON lines, without the token", async () => {
  const { machine, host } = await serve(`console.log("own log");${AGENT}`, { args: ["--json", "--watch"] });
  machine.write(AGENT);
  await host.printed(/"reload"/);
  expect(
    host.stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).type),
  ).toEqual(["listening", "log", "ready", "reload"]);
  expect(host.output).not.toContain(TOKEN);
});

test("a broken agent at start exits 1 with file, line and excerpt", async () => {
  const machine = await newMachine();
  machine.write("\nconst broken = ;");
  const { exitCode, stderr } = await machine.launch().exited;
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(/Unexpected token.*index\.ts:2\)[\s\S]*> +2 \| const broken = ;/);
});

test.each([
  [["missing"], {}, "missing does not exist"],
  [["--port", "x"], {}, "Expected a whole number"],
  [["--nope"], {}, "unknown option"],
  [["--cwd", "missing"], {}, "working folder"],
  [[], { PORT: "99999" }, "PORT=99999 is invalid"],
  [["login"], {}, "needs a terminal"],
  [["login", "anthropic"], {}, "interactive terminal"],
])("%j exits 1 and says why", async (args, env, cause) => {
  const { exitCode, stderr } = await (await newMachine()).piWeb(args, { env }).exited;
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining(cause)]);
});

test("--version and --help exit 0", async () => {
  const machine = await newMachine();
  const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  expect(await machine.piWeb(["-v"]).exited).toMatchObject({ exitCode: 0, stdout: `${version}\n` });
  expect(await machine.piWeb(["-h"]).exited).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("--watch") });
});

test("a named port never drifts, and the default one moves up and says so", async () => {
  const machine = await newMachine();
  machine.write(AGENT);
  const port = await occupy(0);
  for (const [args, env] of [[["-p", `${port}`]], [[], { PORT: `${port}` }]]) {
    expect(await machine.piWeb(["agent", ...args], { env }).exited).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining(`Port ${port} is in use`),
    });
  }
  await occupy(3000);
  const host = await machine.piWeb([], { cwd: machine.agentDir }).ready();
  expect(host.stderr).toContain(`Port 3000 is taken, so this host uses ${new URL(host.url).port}`);
});

test("after Ctrl-C the port and the data are free at once, even if the agent ignores its shutdown", async () => {
  const stubborn = '(pi) => pi.on("session_shutdown", () => new Promise(() => setInterval(() => {}, 100)))';
  const { machine, host, session } = await serve(agentWith({}, { fields: `extensions: [${stubborn}]` }));
  expect((await host.stop("SIGINT")).exitCode).toBe(0);
  const next = await machine.serve("export default {};", { args: ["--port", new URL(host.url).port] });
  expect([next.url, next.session.id]).toEqual([host.url, session.id]);
});

test("variables come from the real environment, then the agent's .env, then the current folder's", async () => {
  const machine = await newMachine();
  writeFiles(machine.cwd, { ".env": "A=cwd\nB=cwd\nC=cwd\nPI_WEB_AGENT_ROUTE_BODY_LIMIT=1" });
  machine.write({
    ".env": '\uFEFFB=agent\r\nexport C = "agent"\r\n# note\r\nD="two words" # note\r\nE=shared\r\n',
    ".env.local": "E=local",
  });
  const { session } = await machine.serve(AGENT, { env: { C: "real" } });
  const values = await Promise.all([..."ABCDE"].map((name) => session.route(`env?name=${name}`)));
  expect(values).toEqual(["cwd", "agent", "real", "two words", "local"]);
  expect((await session.post("/agent-routes/ping", "12")).status).toBe(413);
});

test("--cwd and --agent-dir take effect, for the default session too", async () => {
  const { machine, host, session } = await serve(AGENT);
  await host.stop();
  const agentDir = writeFiles(join(machine.root, "other-pi"), {
    "models.json": { providers: { other: machine.model.provider } },
  });
  const next = await machine.serve(undefined, { args: ["--cwd", machine.home, "--agent-dir", agentDir] });
  expect(await next.session.detail()).toMatchObject({
    sessionId: session.id,
    cwd: machine.home,
    model: { provider: "other" },
  });
});

test("the token is made once, for its owner alone, and opens the host", async () => {
  const machine = await newMachine();
  const env = { PI_WEB_TOKEN: "" };
  const printed = await Promise.all([1, 2].map(() => machine.piWeb(["token"], { env }).exited));
  expect(printed[0].stdout).toMatch(/^[\w-]{43}\n$/);
  expect(printed[1].stdout).toBe(printed[0].stdout);
  expect(statSync(join(machine.home, ".pi-web/token")).mode & 0o777).toBe(0o600);
  const host = await machine.serve(AGENT, { env });
  expect(
    (await host.get("/api/sessions", { token: false, headers: { "x-api-key": printed[0].stdout.trim() } })).status,
  ).toBe(200);
});

test("the data folder is private, takes one host, and is not opened by an older version", async () => {
  const machine = await newMachine();
  const dir = join(machine.root, "data");
  const args = ["--data-dir", dir];
  const host = await machine.serve(AGENT, { args });
  expect([dir, join(dir, "pi-web.db")].map((path) => statSync(path).mode & 0o077)).toEqual([0, 0]);
  expect(await machine.launch({ args }).exited).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining(`using it at ${host.url}`),
  });
  expect(await host.session.route("ping")).toBe(1);

  await host.stop();
  const database = new DatabaseSync(join(dir, "pi-web.db"));
  database.exec("insert into kysely_migration values ('9999-future', '2999-01-01T00:00:00.000Z')");
  database.close();
  expect(await machine.launch({ args }).exited).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("written by a newer pi-web"),
  });
});

test("the log can be narrowed by level and namespace", async () => {
  const top =
    'for (const namespace of ["a", "a:b", "ab"]) for (const level of ["debug", "info"]) kit.createLogger({ namespace })[level](namespace + " " + level);';
  const { session } = await serve(agentWith({}, { top }), {
    env: { PI_WEB_LOG_LEVEL: "debug", PI_WEB_LOG_NAMESPACES: "a" },
  });
  expect((await until(() => session.log())).split("\n")).toEqual(["a debug", "a info", "a:b debug", "a:b info"]);
});
