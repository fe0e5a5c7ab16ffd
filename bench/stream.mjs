import { replyOf } from "../test/support/event-stream.ts";
import { example, medians, serve, settle, startPi, timed } from "./tools.mjs";

async function reply(machine, count, atMost) {
  const deltas = Array.from({ length: count }, (_, at) => `word${at} `);
  const check = (text) => {
    if (text !== deltas.join("")) throw new Error("The reply is not whole");
  };
  const { session } = await serve(machine, example("minimal"));
  const stream = await session.stream();
  const pi = await startPi(machine);
  await settle();

  const throughPi = () =>
    new Promise((resolve) => {
      let rest = "";
      let text = "";
      pi.child.stdout.removeAllListeners("data").on("data", (data) => {
        const lines = (rest + data).split("\n");
        rest = lines.pop();
        for (const event of lines.map((line) => JSON.parse(line))) {
          text += event.assistantMessageEvent?.delta ?? "";
          if (event.type === "agent_settled") resolve(text);
        }
      });
      pi.child.stdin.write('{"type":"prompt","message":"go"}\n');
    });
  const throughHost = async () => {
    await session.send("go");
    return replyOf(await stream.turn());
  };
  const sampler = (ask) => () => {
    machine.model.script.push({ deltas });
    return timed(async () => check(await ask()));
  };
  const [baseline, value] = await medians(7, sampler(throughPi), sampler(throughHost));
  stream.close();
  return { value, unit: "ms", baseline, against: "pi", atMost };
}

export const streamMeasures = {
  "A reply of 20,000 deltas, prompt to finish": (machine) => reply(machine, 20_000, 1.2),
  "A reply of 20 deltas, prompt to finish": (machine) => reply(machine, 20),
};
