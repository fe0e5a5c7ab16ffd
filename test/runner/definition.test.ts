import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { agentWith, replyOf, serveForAll, textOf, tool, until, writeFiles } from "../support/index.ts";

const shared = serveForAll("export default {};");
const command = (name) =>
  `export default (pi) => { console.log("ran ${name}"); pi.registerCommand("${name}", { handler() {} }); };`;
const skill = (name) => `---\nname: ${name}\ndescription: Skill ${name}\n---\nDo it.`;
let count = 0;

beforeAll(() => {
  writeFiles(shared.machine.piDir, {
    "extensions/kept.ts": command("kept"),
    "extensions/dropped/index.ts": command("dropped"),
    "extensions/broken.ts": 'throw new Error("not the agent\'s fault");',
    "skills/global-skill/SKILL.md": skill("global-skill"),
    "prompts/review.md": "Review $1",
    "AGENTS.md": "GLOBAL CONTEXT",
  });
});

function start(files, options) {
  const source = writeFiles(
    join(shared.machine.cwd, `agent-${++count}`),
    typeof files === "string" ? { "index.ts": files } : files,
  );
  return shared.host.create({ source, ...options });
}

/** What the model is sent by an agent with these fields. */
async function requestOf(fields) {
  await (await start(agentWith({}, { fields }))).ask("hi");
  const request = shared.model.requests.at(-1);
  return {
    ...request,
    prompt: textOf(request.messages[0]),
    tools: (request.tools ?? []).map((one) => one.function.name).sort(),
  };
}

const commandsOf = async (session) => (await session.get("/commands")).body.commands.map(({ name }) => name).sort();
const FOR_EVENTS =
  `AskUserQuestion escalate_trigger list_available_sigils list_available_triggers list_models list_runner_triggers plan_mode
  publish_event respond_to_trigger send_message spawn_session subscribe_trigger unsubscribe_trigger
  update_trigger_subscription`.split(/\s+/);
const custom = `customTools: [${tool("mine", 'return "x";')}]`;

test.each([
  [custom, ["bash", "edit", "mine", "read", "share_file", "write", ...FOR_EVENTS].sort()],
  [`${custom}, noTools: "builtin"`, ["mine"]],
  [`${custom}, noTools: "all"`, []],
  ['tools: ["share_file"]', ["share_file"]],
  ['excludeTools: ["share_file", "bash"]', ["edit", "read", "write", ...FOR_EVENTS].sort()],
  [`${custom}, noTools: "all", tools: ["ls"]`, ["ls"]],
  [`${custom}, tools: ["ls", "mine", "read"], excludeTools: ["read"]`, ["ls", "mine"]],
])("tools are chosen by the definition (%#)", async (fields, tools) => {
  expect((await requestOf(fields)).tools).toEqual(tools);
});

test("a minimal agent has no tool, and loads no extension, skill, template or context file", async () => {
  const session = await start(
    'import { defineMinimalAgent } from "pi-web-runner/kit"; export default defineMinimalAgent();',
  );
  await session.ask("hi");
  const request = shared.model.requests.at(-1);
  expect(request.tools ?? []).toEqual([]);
  expect(textOf(request.messages[0])).not.toMatch(/GLOBAL CONTEXT|global-skill/);
  expect(await commandsOf(session)).toEqual([]);
  expect(await session.log()).toBe("");
});

test("a folder with no entry, like the built-in source, runs pi's coding agent with all that the user installed", async () => {
  for (const session of [
    await start({ "AGENTS.md": "FOLDER CONTEXT" }),
    await shared.host.create({ source: "builtin:default-agent" }),
  ]) {
    expect(replyOf(await session.ask('call bash {"command":"pwd"}'))).toContain((await session.detail()).cwd);
    expect(textOf(shared.model.requests.at(-1).messages[0])).toContain("GLOBAL CONTEXT");
    expect(await commandsOf(session)).toEqual(["dropped", "kept", "mcp", "review", "skill:global-skill"]);
    expect(await session.log()).toContain("not the agent's fault");
  }
});

test("the system prompt is text or a function, and never a file name", async () => {
  expect((await requestOf('systemPrompt: async () => "MADE LATER"')).prompt).toContain("MADE LATER");
  expect((await requestOf('systemPrompt: "index.ts"')).prompt).not.toContain("export default");
});

test("the model is a reference or a whole pi model, with a thinking level", async () => {
  const named = await requestOf('model: { provider: "scripted", modelId: "two" }, thinkingLevel: "low"');
  expect(named).toMatchObject({ model: "two", reasoning_effort: "low" });
  const { baseUrl, api } = shared.model.provider;
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const whole = {
    id: "own",
    name: "own",
    provider: "scripted",
    api,
    baseUrl,
    input: ["text"],
    cost,
    contextWindow: 1e6,
    maxTokens: 99,
  };
  expect((await requestOf(`model: ${JSON.stringify(whole)}`)).model).toBe("own");
});

test("scoped models reach pi", async () => {
  const fields = `scopedModels: [{ model: { provider: "scripted", modelId: "two" }, thinkingLevel: "high" }],
    customTools: [${tool("scope", 'return ctx.scopedModels.map((one) => one.model.id + " " + one.thinkingLevel).join();')}]`;
  expect(replyOf(await (await start(agentWith({}, { fields }))).ask("call scope"))).toBe("tool said: two high");
});

test("skills, prompt templates and context files pass through their functions", async () => {
  const fields = `skills: (base) => ({ ...base, skills: base.skills.map((one) => ({ ...one, description: "CHANGED SKILL" })) }),
    promptTemplates: (base) => ({ ...base, prompts: base.prompts.map((one) => ({ ...one, content: "Changed $1" })) }),
    contextFiles: ({ agentsFiles }) => ({ agentsFiles: [...agentsFiles, { path: "x.md", content: "ADDED CONTEXT" }] })`;
  const session = await start(agentWith({}, { fields }));
  expect(replyOf(await session.ask("/review this"))).toBe("echo: Changed this");
  const prompt = textOf(shared.model.requests.at(-1).messages[0]);
  for (const text of ["CHANGED SKILL", "GLOBAL CONTEXT", "ADDED CONTEXT"]) expect(prompt).toContain(text);
});

test("allowExtensions keeps the named ones from being joined by others, which never run", async () => {
  const fields =
    'allowExtensions: ["kept"], extensions: ["./own.ts", (pi) => pi.registerCommand("inline", { handler() {} })]';
  const session = await start({ "index.ts": agentWith({}, { fields }), "own.ts": command("own") });
  expect(await commandsOf(session)).toEqual(["inline", "kept", "own", "review", "skill:global-skill"]);
  expect(await session.log()).not.toContain("ran dropped");
});

test("an agent's .pi resources follow it to another working folder", async () => {
  const files = {
    "index.ts": "export default {};",
    ".pi/extensions/own.ts": command("own"),
    ".pi/skills/own-skill/SKILL.md": skill("own-skill"),
    ".pi/prompts/own-prompt.md": "x",
  };
  const session = await start(files, { cwd: shared.machine.home });
  expect(await commandsOf(session)).toEqual(expect.arrayContaining(["own", "skill:own-skill", "own-prompt"]));
});

test("an extension's dispose is called, and a tool's `error: true` is a failure", async () => {
  const extension = (name) => `() => ({ dispose: () => writeFileSync("${name}", "done") })`;
  const top = 'import { writeFileSync } from "node:fs";';
  const failing = tool("fail", 'return { content: [{ type: "text", text: "no luck" }], error: true };');
  const session = await start({
    "index.ts": agentWith({}, { top, fields: `extensions: [${extension("inline")}], customTools: [${failing}]` }),
    ".pi/extensions/found.ts": `${top} export default ${extension("found")};`,
  });
  expect(await session.ask("call fail")).toContainEqual(
    expect.objectContaining({ type: "tool-output-error", errorText: "no luck" }),
  );
  const { cwd } = await session.detail();
  await session.stop();
  await until(() => existsSync(join(cwd, "inline")));
  expect(readFileSync(join(cwd, "found"), "utf8")).toBe("done");
});
