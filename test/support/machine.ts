import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { startModel } from "../../src/testing/model.ts";
import { writeFiles } from "./files.ts";
import { Command, Host, PI_WEB, TOKEN } from "./host.ts";

/** A user's machine in a temporary folder: a home, pi set up with a scripted model, and whatever is started there. */
export class Machine {
  root = realpathSync(mkdtempSync(join(tmpdir(), "pi-web-")));
  home = writeFiles(join(this.root, "home"), {});
  piDir = join(this.home, ".pi/agent");
  /** Where commands are run. */
  cwd = writeFiles(join(this.root, "work"), {});
  agentDir = join(this.cwd, "agent");
  env = {
    PATH: process.env.PATH,
    HOME: this.home,
    XDG_CACHE_HOME: process.env.XDG_CACHE_HOME || join(homedir(), ".cache"),
    PI_OFFLINE: "1",
    PI_WEB_DRAIN_MS: "0",
    PI_WEB_BALANCER_GRACE_MS: "0",
    PI_WEB_TOKEN: TOKEN,
  };
  #commands = [];

  static async create({ withModel = true } = {}) {
    const machine = new Machine();
    machine.model = await startModel();
    const models = ["one", "two"].map((id) => ({ id, reasoning: true, input: ["text", "image"], contextWindow: 1e9 }));
    machine.model.provider = { baseUrl: machine.model.url, api: "openai-completions", apiKey: "scripted-key", models };
    if (withModel) machine.configureModel();
    return machine;
  }

  configureModel(settings = {}) {
    writeFiles(this.piDir, {
      "models.json": {
        providers: { scripted: this.model.provider },
      },
      "settings.json": { defaultProvider: "scripted", defaultModel: "one", retry: { baseDelayMs: 10 }, ...settings },
    });
  }

  /** Writes into the agent's folder. A text is its `index.ts`. */
  write(files) {
    return writeFiles(this.agentDir, typeof files === "string" ? { "index.ts": files } : files);
  }

  run(argv, { env = {}, cwd = this.cwd, as = Command } = {}) {
    const command = new as(argv, { cwd, env: { ...this.env, ...env } });
    this.#commands.push(command);
    return command;
  }

  /** Runs `pi-web` with exactly these arguments. */
  piWeb(args, options) {
    return this.run([...PI_WEB, ...args], { ...options, as: Host });
  }

  /** Starts a host for the agent's folder on a free port, without waiting for it. */
  launch({ source = this.agentDir, args = [], ...options } = {}) {
    return this.piWeb([source, "--port", "0", "--spares", "1", ...args], options);
  }

  /** Writes the agent, if one is given, and serves it. */
  serve(files, options) {
    if (files) this.write(files);
    return this.launch(options).ready();
  }

  async close() {
    await Promise.all(this.#commands.map((command) => command.stop()));
    this.model.close();
    rmSync(this.root, { recursive: true, force: true, maxRetries: 3 });
  }
}
