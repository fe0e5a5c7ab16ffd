import { once } from "node:events";
import { agentWith } from "../test/support/files.ts";
import { until } from "../test/support/wait.ts";
import { example, medians, piColdStart, serve, settle, timed } from "./tools.mjs";

const DEMO = example("agent-routes-demo");

/** An agent of `files` modules, which answers with `version`. */
function writeAgent(machine, files, version) {
  const names = Array.from({ length: files - 1 }, (_, at) => `part${at}`);
  const part = (name) => `interface Options { scale: number }
export const ${name} = ({ scale }: Options): number[] => [1, 2, 3].map((value) => value * scale);\n`;
  if (version === 0) machine.write(Object.fromEntries(names.map((name) => [`lib/${name}.ts`, part(name)])));
  const top = `${names.map((name) => `import { ${name} } from "./lib/${name}.js";`).join("\n")}\nconst parts = [${names}];`;
  return machine.write(agentWith({ ping: `() => ({ version: ${version}, parts: parts.length })` }, { top }));
}

async function againstColdStart(machine, count, sample, atMost) {
  const pause = async (round) => {
    await settle();
    return sample(round);
  };
  const [baseline, value] = await medians(count, () => settle().then(() => piColdStart(machine)), pause);
  return { value, unit: "ms", baseline, against: "pi's cold start", atMost };
}

async function newSession(machine, source, atMost) {
  const host = await serve(machine, source);
  return againstColdStart(machine, 7, () => timed(async () => (await host.create()).route("ping")), atMost);
}

async function reload(machine, files, atMost, sessions = 1) {
  const host = await serve(machine, writeAgent(machine, files, 0), ["--watch"]);
  const all = [host.session];
  while (all.length < sessions) all.push(await host.create());
  const [value] = await medians(7, async (round) => {
    for (const session of all) await until(async () => (await session.route("ping")).version === round);
    // Each time another is asked first, so it is seldom the one that was used last.
    const asked = all[(round * 5) % sessions];
    await settle();
    return timed(async () => {
      writeAgent(machine, files, round + 1);
      const { version } = await asked.route("ping");
      if (version !== round + 1) throw new Error("The old code answered");
    });
  });
  return { value, unit: "ms", atMost };
}

export const startUpMeasures = {
  "New session to first route answer": (machine) => newSession(machine, DEMO, 0.2),
  "New session to first route answer, 200-file agent": (machine) => newSession(machine, writeAgent(machine, 200, 0)),

  "Command to first route answer": (machine) => {
    const sample = async () => {
      const start = performance.now();
      const host = machine.piWeb([DEMO, "--port", "0"]);
      while (!host.stdout.includes("http://")) await once(host.child.stdout, "data");
      await (await host.listening()).session.route("ping");
      const elapsed = performance.now() - start;
      await host.stop();
      return elapsed;
    };
    return againstColdStart(machine, 7, sample, 2);
  },

  "30 sessions at once, all ready": (machine) => {
    const sample = async () => {
      const host = await serve(machine, DEMO);
      await settle();
      const elapsed = await timed(() => Promise.all(Array.from({ length: 30 }, () => host.create())));
      await host.stop();
      return elapsed;
    };
    return againstColdStart(machine, 3, sample, 20);
  },

  "Save to new code answering": (machine) => reload(machine, 1, 280),
  "Save to new code answering, 200-file agent": (machine) => reload(machine, 200),
  "Scale: save to new code answering, 200-file agent, 16 live sessions": (machine) => reload(machine, 200, 400, 16),
};
