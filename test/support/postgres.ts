import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, globSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import pg from "pg";
import { until } from "./wait.ts";

const BIN = [...globSync("/usr/lib/postgresql/*/bin").sort().reverse(), ...process.env.PATH.split(delimiter)].find(
  (dir) => existsSync(join(dir, "initdb")),
);
/** PostgreSQL will not run as root. */
const USER = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};

/** In CI nothing is skipped: the tests run, and fail. */
export const SKIP_POSTGRES = !BIN && !process.env.CI;

/** A real server on loopback, with its files in a temporary folder. */
export class Postgres {
  #dir = mkdtempSync(join(tmpdir(), "pi-web-postgres-"));
  #databases = 0;

  static async start(settings = []) {
    if (!BIN) throw new Error("PostgreSQL is not installed: there is no initdb on the PATH.");
    const postgres = Object.assign(new Postgres(), { settings, port: await freePort() });
    const dir = postgres.#dir;
    if (USER.uid) chownSync(dir, USER.uid, USER.gid);
    // A collation as servers in use have, which does not sort by code point.
    const locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"];
    execFileSync(join(BIN, "initdb"), ["-D", dir, "-U", "test", "-A", "trust", "--no-sync", ...locale], {
      ...USER,
      cwd: dir,
      stdio: "pipe",
    });
    await postgres.run();
    return postgres;
  }

  async run() {
    const settings = ["listen_addresses=127.0.0.1", `port=${this.port}`, "unix_socket_directories=", ...this.settings];
    this.child = spawn(join(BIN, "postgres"), ["-D", this.#dir, ...settings.flatMap((one) => ["-c", one])], {
      ...USER,
      cwd: this.#dir,
      stdio: "ignore",
    });
    this.exited = once(this.child, "exit");
    await until(() => query(this.#urlOf("postgres"), "select 1").catch(() => false), 60_000);
  }

  /** With no checkpoint, so that the next start recovers as from a crash. */
  async crash() {
    this.child.kill("SIGQUIT");
    await this.exited;
  }

  /** The URL of a new, empty database. */
  async create() {
    const name = `agent_${++this.#databases}`;
    await query(this.#urlOf("postgres"), `create database ${name}`);
    return this.#urlOf(name);
  }

  async close() {
    await this.crash();
    rmSync(this.#dir, { recursive: true, force: true });
  }

  #urlOf(name) {
    return `postgres://test@127.0.0.1:${this.port}/${name}`;
  }
}

export async function query(url, text, values) {
  const client = new pg.Client(url).on("error", () => {});
  try {
    await client.connect();
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

export async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}
