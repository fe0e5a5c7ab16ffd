import { expect, test } from "vitest";
import { agentWith, refusal, replyOf, serve, serveForAll, tool, until } from "../support/index.ts";

const pick = tool("pick", 'return String(await ctx.ui.select("Which?", ["a", "b"], { timeout: args.timeout }));');
const shared = serveForAll(agentWith({}, { fields: `customTools: [${pick}]` }));

async function openDialog(args = "{}") {
  const session = await shared.host.create();
  const stream = await session.stream();
  await session.send(`call pick ${args}`);
  return { session, stream, id: (await stream.control("extension-ui")).request.id };
}

test("a dialog in session_start is shown and can be answered, and a message waits for it", async () => {
  const hook =
    '(pi) => pi.on("session_start", async (_, ctx) => state.set("answer", await ctx.ui.confirm("Go?", "Sure?")))';
  const { session } = await serve(
    agentWith({ answer: '() => state.get("answer")' }, { fields: `extensions: [${hook}]` }),
  );
  const stream = await session.stream();
  const { request } = await stream.control("extension-ui");
  expect(request).toMatchObject({ method: "confirm", title: "Go?", message: "Sure?" });
  expect((await session.detail()).activity).toBe("awaiting-input");
  expect(refusal(await session.get("/stats"))).toBe("409 DIALOG_OPEN");
  await session.send("dropped");
  expect((await session.post("/clear_queue")).body.followUp).toEqual(["dropped"]);
  expect((await session.send("early")).disposition).toBe("queued");
  await session.post("/ui-response", { type: "extension_ui_response", id: request.id, confirmed: true });
  expect(replyOf(await stream.turn())).toBe("echo: early");
  expect(await session.route("answer")).toBe(true);
});

test("a dialog is still there after a reconnect, and the first answer wins", async () => {
  const { session, id } = await openDialog();
  const later = await session.stream();
  expect((await later.control("extension-ui")).request.id).toBe(id);
  expect(refusal(await session.post("/ui-response", { id, value: "c" }))).toBe("400 VALIDATION_FAILED");
  expect(refusal(await session.post("/ui-response", { id, confirmed: true }))).toBe("400 VALIDATION_FAILED");
  const answers = await Promise.all(["a", "b"].map((value) => session.post("/ui-response", { id, value })));
  const winner = answers.findIndex(({ status }) => status === 200);
  expect(refusal(answers[1 - winner])).toBe("409 UNKNOWN_EXTENSION_UI");
  expect(replyOf(await later.turn())).toBe(`tool said: ${"ab"[winner]}`);
});

test.each([
  ["an abort", "{}", (session) => session.post("/abort"), "abort"],
  ["its timeout", '{"timeout":50}', () => {}, "finish"],
  ["a crash", "{}", async (session) => process.kill((await session.detail()).pid, "SIGKILL"), "error"],
])("%s closes a dialog", async (_name, args, act, end) => {
  const { session, stream, id } = await openDialog(args);
  await act(session);
  expect((await stream.control("extension-ui-closed")).id).toBe(id);
  expect((await stream.turn()).at(-1).type).toBe(end);
  expect(refusal(await session.post("/ui-response", { id, value: "a" }))).toBe("409 UNKNOWN_EXTENSION_UI");
  await until(async () => (await session.detail()).activity === undefined);
});
