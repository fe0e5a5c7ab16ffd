import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { agentWith, writeFiles } from "../test/support/files.ts";
import { callPanel, serviceFiles, serviceWith, untilService } from "../test/support/services.ts";
import { medians, privateMemoryMb, serve, settle, timed } from "./tools.mjs";

const AGENT = agentWith({ ping: "() => true" });

export const serviceMeasures = {
  "Ten providers that do nothing: time added to a prompt": async (machine) => {
    const hooks = "onBeforeAgentStart: () => [], onTurnEnd() {}, init() {}, dispose() {}";
    const providers = Array.from({ length: 10 }, (_, at) => [
      `.pizzapi/providers/p${at}/index.ts`,
      `export default { id: "p${at}", capabilities: ["context", "lifecycle"], ${hooks} };`,
    ]);
    const host = await serve(machine, machine.write({ "index.ts": AGENT, ...Object.fromEntries(providers) }));
    const plain = await host.create({ source: writeFiles(join(machine.root, "plain"), { "index.ts": AGENT }) });
    if ((await host.session.get("/providers")).body.providers.length !== 10)
      throw new Error("The providers did not load");
    await settle();
    const sampler = async (session) => {
      const stream = await session.stream();
      return () => timed(() => Promise.all([session.send("go"), stream.turn()]));
    };
    const [without, withTen] = await medians(41, await sampler(plain), await sampler(host.session));
    return { value: withTen - without, unit: "ms", atMost: 5 };
  },

  // A new file each time, so that the process has had to load the compiler.
  "Idle service that has served its panel, private memory": async (machine) => {
    const init =
      "options.announcePanel(Bun.serve({ port: 0, fetch: (): Response => Response.json({ ok: true }) }).port);";
    const host = await serve(
      machine,
      machine.write({ "index.ts": AGENT, ...serviceFiles("idle", serviceWith("idle", init), { panel: {} }) }),
    );
    const bare = machine.run([
      process.execPath,
      "-e",
      'const server = require("node:http").createServer((_, response) => response.end("{}")).listen(0, "127.0.0.1", () => console.log(server.address().port))',
    ]);
    const { pid } = await untilService(host, "idle");
    await callPanel(host.session, "idle", "/");
    await fetch(`http://127.0.0.1:${(await bare.printed(/\d+/))[0]}`);
    await sleep(20_000);
    return {
      value: privateMemoryMb(pid),
      unit: "MB",
      baseline: privateMemoryMb(bare.child.pid),
      against: "bare HTTP server",
      atMost: 2.5,
    };
  },

  "Command to first route answer, with a service that takes 20 s to start": async (machine) => {
    const slow = serviceFiles(
      "slow",
      serviceWith("slow", "return new Promise((resolve) => setTimeout(resolve, 20_000));"),
    );
    const sampler = (name, files) => async () => {
      const dir = writeFiles(join(machine.root, name), { "index.ts": AGENT, ...files });
      let host;
      const ms = await timed(async () => {
        host = await machine.piWeb([dir, "--port", "0"]).listening();
        await host.session.route("ping");
      });
      await host.stop();
      return ms;
    };
    const [baseline, value] = await medians(7, sampler("plain", {}), sampler("slow", slow));
    return { value, unit: "ms", baseline, against: "no service", atMost: 1.1 };
  },
};
