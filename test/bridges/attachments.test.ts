import { createHmac } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { request } from "node:http";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import {
  agentWith,
  MCP_FILES,
  ok,
  PNG,
  refusal,
  replyOf,
  serve,
  serveForAll,
  TOKEN,
  textOf,
  tool,
  until,
} from "../support/index.ts";

const picture = (details) =>
  `return { content: [{ type: "image", mimeType: "image/png", data: "${PNG}" }], details: ${details} };`;
const AGENT = {
  "index.ts": agentWith(
    {
      run: '({ body }) => new Function("files", "return (async () => { " + body + " })()")(globalThis.__piWebAttachmentToolContext__)',
      made: "() => made",
    },
    {
      top: "let made = 0;",
      fields: `customTools: [
          ${tool("use", 'return "used";')},
          ${tool("relay", 'return (await ctx.executeTool("use", { id: "att_" + args.rest })).result;')},
          ${tool("draw", picture("args"))}],
        attachmentCatalog: {
          list: (query) => query === "slow" ? new Promise(() => {}) : [{ id: "report", name: "report.txt", version: state.get("version") }, { id: "broken", name: "b" }, { id: "hung", name: "h" }, { id: "../bad", name: "x" }].filter(({ name }) => name.includes(query)),
          resolve(id) { if (id === "broken") throw new Error("no such report"); return id === "hung" ? new Promise(() => {}) : { bytes: Buffer.from("made " + ++made), name: "report.txt", mimeType: "text/plain" }; },
        }`,
    },
  ),
  "docs/re port.md": "",
  "node_modules/report.js": "",
  ".report": "",
};
const shared = serveForAll(AGENT, {
  env: { PI_WEB_ATTACHMENT_MAX_BYTES: "100000", PI_WEB_ATTACHMENT_CATALOG_TIMEOUT_MS: "4000" },
});
const run = (session, code) => session.route("run", JSON.stringify(code));
const upload = async (session, ...file) => ok(await session.upload(...file));
const download = (url, host = shared.host) => host.get(url, { token: false });
const lastSent = () => shared.model.requests.at(-1).messages.at(-1);
const pathOf = (session, id) => run(session, `return (await files.resolve("${id}")).localPath();`);

describe("an upload", () => {
  test("comes back whole from its signed link, and from no other", async () => {
    const bytes = Buffer.from(Array.from({ length: 100_000 }, (_, at) => at % 251));
    const { attachment, displayUrl } = await upload(shared.session, "data.bin", bytes);
    expect(attachment).toEqual({
      id: expect.stringMatching(/^att_[\w-]{22}$/),
      name: "data.bin",
      mimeType: "application/octet-stream",
      size: 100_000,
      origin: "upload",
      sessionId: shared.session.id,
      createdAt: expect.any(String),
    });
    expect((await download(displayUrl)).bytes.equals(bytes)).toBe(true);
    const other = await upload(shared.session, "b.txt", "b");
    const expired = await run(
      shared.session,
      `return (await files.resolve("${attachment.id}")).url({ expiresInMs: 0 });`,
    );
    for (const url of [
      displayUrl.replace(attachment.id, other.attachment.id),
      displayUrl.replace("exp=", "exp=1"),
      displayUrl.split("?")[0],
      expired,
    ]) {
      expect(refusal(await download(url))).toBe("401 INVALID_SIGNATURE");
    }
  });

  test.each([
    ["page.html", "text/html", "text/html", "attachment"],
    ["page.svg", "", "image/svg+xml", "attachment"],
    ["code.js", "text/javascript", "text/plain; charset=utf-8", "attachment|inline"],
    ["photo.PNG", "", "image/png", "inline"],
  ])("named %s can never run as our origin", async (name, type, served, disposition) => {
    const { headers } = await download(
      (await upload(shared.session, name, "<script>alert(1)</script>", type)).displayUrl,
    );
    expect(headers).toMatchObject({
      "content-type": served,
      "x-content-type-options": "nosniff",
      "cache-control": "private, max-age=300",
    });
    expect(headers["content-security-policy"]).toMatch(/^sandbox; default-src 'none'/);
    expect(headers["content-disposition"]).toMatch(new RegExp(`^(${disposition});`));
  });

  test("has a name that stays text in markers, headers and paths", async () => {
    const session = await shared.host.create();
    const { attachment, displayUrl } = await upload(session, '../a]\r\n[attachment id=x "$(é 日本)".txt', "content");
    expect(attachment.name).toBe('a] [attachment id=x "$(é 日本)".txt');
    expect((await download(displayUrl)).headers["content-disposition"]).toContain("%E6%97%A5%E6%9C%AC");
    expect(await pathOf(session, attachment.id)).toMatch(/\/attachments\/att_[\w.-]+\.txt$/);
    await session.ask("see", { attachmentIds: [attachment.id] });
    expect(lastSent().content[0].text).toBe(
      `[attachment id=${attachment.id} type=text/plain name=a) (attachment id=x "$(é 日本)".txt]\n\nsee`,
    );
  });

  test("that is too large, empty, missing or cut off is refused and leaves nothing", async () => {
    const session = await shared.host.create();
    const incoming = join(dirname(await pathOf(session, (await upload(session, "a", "a")).attachment.id)), "incoming");
    const headers = { "content-type": "multipart/form-data; boundary=b" };
    const part = (field) => `--b\r\nContent-Disposition: form-data; name="${field}"; filename="a"\r\n\r\ndata\r\n`;
    const responses = [
      await session.upload("a", "x".repeat(100_001)),
      await session.upload("a", "x".repeat(1e6)),
      await session.upload("a", ""),
      await session.post("/attachments", {}),
      await session.post("/attachments", "x", { headers: { "content-type": "multipart/form-data; xboundary=a" } }),
      await session.post("/attachments", "--b--", { headers }),
      await session.post("/attachments", `${part("other")}--b--`, { headers }),
      await session.post("/attachments", `${part("file")}${part("file")}--b--`, { headers }),
      await session.post("/attachments", part("file"), { headers }),
    ];
    expect(responses.map(refusal)).toEqual([
      ...Array(2).fill("413 PAYLOAD_TOO_LARGE"),
      ...Array(7).fill("400 NO_FILE"),
    ]);

    const cut = request(`${shared.host.url}${session.path}/attachments`, {
      method: "POST",
      headers: { ...headers, "x-api-key": TOKEN },
    });
    cut.on("error", () => {}).write(part("file"));
    await until(() => readdirSync(incoming).length === 1);
    cut.destroy();
    await until(() => readdirSync(incoming).length === 0);
    expect((await session.get("/attachments")).body.attachments).toHaveLength(1);
  });

  test("outlives a restart with its link, and is erased with its session", async () => {
    const { machine, host, session } = await serve(AGENT);
    const { attachment, displayUrl } = await upload(session, "a.txt", "kept");
    await host.stop("SIGKILL");
    const next = await machine.serve();
    expect((await download(displayUrl, next)).text).toBe("kept");
    const path = await pathOf(next.session, attachment.id);
    await next.post("/api/sessions/delete", { sessionId: session.id });
    expect([existsSync(path), refusal(await download(displayUrl, next))]).toEqual([false, "404 ATTACHMENT_NOT_FOUND"]);
  });

  test("is signed with the given secret, which runners never see, and history renews its links", async () => {
    const { host, session } = await serve(AGENT, {
      env: { PI_WEB_ATTACHMENT_SECRET: "secret", PI_WEB_ATTACHMENT_URL_TTL_MS: "1000" },
    });
    await session.ask('call share_file {"path":"index.ts"}');
    const link = async () => (await session.messages())[2].details.displayUrl;
    const first = await link();
    const [, id, exp, sig] = /(att_.*)\/raw\?exp=(\d+)&sig=(.*)/.exec(first);
    expect(sig).toBe(createHmac("sha256", "secret").update(`${id}.${exp}`).digest("hex"));
    await until(async () => (await download(first, host)).status === 401);
    await expect.poll(async () => (await download(await link(), host)).text).toBe(AGENT["index.ts"]);
    expect(await run(session, "return process.env.PI_WEB_ATTACHMENT_SECRET;")).toBe(null);
  });
});

describe("in a message", () => {
  test("a marker that is sent again brings its image, and mentions in code and shell input stay as typed", async () => {
    const session = await shared.host.create();
    const { id } = (await upload(session, "dot.png", Buffer.from(PNG, "base64"))).attachment;
    const text = `[attachment id=${id} type=image/png name=dot.png] \`a @file:x\`\n\`\`\`\nb @catalog:y @file:z\n\`\`\``;
    await session.ask(text);
    expect(lastSent().content[0].text).toBe(text);
    expect(JSON.stringify(lastSent())).toContain(`base64,${PNG}`);
    await session.ask("!echo a @file:x");
    expect((await session.messages()).at(-1).output).toBe("a @file:x\n");
  });

  test("the model gets markers, images and paths, and clients get links in place of bytes", async () => {
    const session = await shared.host.create();
    const image = (await upload(session, "dot.png", Buffer.from(PNG, "base64"))).attachment;
    const notes = (await upload(session, "notes.txt", "the secret")).attachment;
    const turn = await session.ask(`compare @attachment:${notes.id}, @file:"a b" and me@file:x`, {
      attachmentIds: [image.id],
    });
    const marker = ({ id, mimeType, name }) => `[attachment id=${id} type=${mimeType} name=${name}]`;
    expect(lastSent().content[0].text).toBe(`${marker(image)}\n\ncompare ${marker(notes)}, @"a b" and me@file:x`);
    expect(JSON.stringify(lastSent())).toContain(`base64,${PNG}`);
    const [, path] = new RegExp(`${notes.id} is the file (.*)`).exec(textOf(lastSent()));

    const part = ({ id, mimeType, name }) => ({
      type: "image",
      attachmentId: id,
      mimeType,
      name,
      displayUrl: expect.stringContaining(id),
    });
    const content = [
      part(image),
      { type: "text", text: "compare " },
      part(notes),
      { type: "text", text: ', @"a b" and me@file:x' },
    ];
    expect((await session.messages())[0].content).toEqual(content);
    expect(turn.find(({ type }) => type === "data-pi-message").data.content).toEqual(content);

    for (const call of [`read {"path":"${notes.id}"}`, `bash {"command":"cat ${path}"}`]) {
      expect(replyOf(await session.ask(`call ${call}`))).toContain("the secret");
    }
  });

  test("another session's attachment is refused: in the message, in tool arguments at any depth, and by resolve", async () => {
    const { id } = (await upload(await shared.host.create(), "theirs.txt", "private")).attachment;
    const { session } = shared;
    expect(refusal(await session.post("/messages", { message: "a", attachmentIds: [id] }))).toBe(
      "404 ATTACHMENT_NOT_FOUND",
    );
    for (const call of [
      `use {"a":[{"b":"${id}"}]}`,
      'use {"a":"att_unknown"}',
      `read {"path":"${id}"}`,
      `relay {"rest":"${id.slice(4)}"}`,
    ]) {
      expect(replyOf(await session.ask(`call ${call}`))).toContain("This session has no attachment");
    }
    for (const method of ["resolve", "getMeta"]) {
      expect(await run(session, `return files.${method}("${id}").catch((error) => error.code);`)).toBe(
        "ATTACHMENT_NOT_FOUND",
      );
    }
    const own = (await upload(session, "mine.txt", "x")).attachment.id;
    expect(replyOf(await session.ask(`call use {"a":"${own}"}`))).toBe("tool said: used");
  });
});

describe("a tool", () => {
  test("makes, reads, describes and announces attachments", async () => {
    const session = await shared.host.create();
    const stream = await session.stream();
    const result = await run(
      session,
      `const { attachmentId: id } = await files.putOutput({ bytes: Buffer.from("quiet"), name: "a.txt", mimeType: "text/plain" });
      await files.publish({ path: "index.ts" });
      await files.setMeta(id, { seed: 1 });
      const handle = await files.resolve(id);
      return [handle.meta.origin, String(await handle.bytes()), String(await (await handle.stream()).toArray()), await files.getMeta(id), (await files.listBySession()).map(({ name }) => name)];`,
    );
    expect(result).toEqual(["tool-output", "quiet", "quiet", { seed: 1 }, ["a.txt", "index.ts"]]);
    expect(await stream.control("attachment")).toMatchObject({ event: "added", attachment: { name: "index.ts" } });
  });

  test("has its images stored and shown to the model as markers, unless it keeps them inline", async () => {
    const session = await shared.host.create();
    const contentOf = async (call) => {
      await session.ask(`call ${call}`);
      return (await session.messages()).at(-2).content;
    };
    const [, id] = /id=(\S+) type=image\/png name=draw.png/.exec((await contentOf("draw"))[0].text);
    const [{ displayUrl }] = (await session.get("/attachments")).body.attachments;
    expect((await download(displayUrl)).bytes.toString("base64")).toBe(PNG);
    expect((await contentOf(`draw {"outputAttachmentId":"${id}"}`))[0].text).toContain(id);
    expect((await contentOf('draw {"keepInlineImages":true}'))[0].type).toBe("image");
    expect((await contentOf(`read {"path":"${id}"}`)).at(-1).type).toBe("image");
    expect((await session.get("/attachments")).body.attachments).toHaveLength(1);
  });
});

describe("the catalog", () => {
  test("makes an entry once for each version, by endpoint or by mention", async () => {
    const session = await shared.host.create();
    const materialize = async () => ok(await session.post("/attachment-catalog/report/materialize"));
    const [first, second] = await Promise.all([materialize(), materialize()]);
    await session.ask("see @catalog:report.");
    expect(lastSent().content[0].text).toBe(
      `see [attachment id=${first.attachmentId} type=text/plain name=report.txt].`,
    );
    expect([second.attachmentId, await session.route("made")]).toEqual([first.attachmentId, 1]);
    await session.post("/state", { key: "version", value: "2" });
    expect((await download((await materialize()).displayUrl)).text).toBe("made 2");
  });

  test.each([
    ["missing", "404 ENTRY_NOT_FOUND"],
    ["broken", "502 CATALOG_ERROR"],
    ["hung", "504 CATALOG_TIMEOUT"],
  ])("fails for a %s entry with %s", async (id, expected) => {
    expect(refusal(await shared.session.post(`/attachment-catalog/${id}/materialize`))).toBe(expected);
  });

  test("is completed after @, with attachments and the working folder's files", async () => {
    const session = await shared.host.create();
    const { id } = (await upload(session, "My PORT.png", "x")).attachment;
    const { items, groups } = (await session.get("/completion?trigger=@&q=port")).body;
    expect(items.map(({ insertText }) => insertText)).toEqual([
      `@attachment:${id}`,
      "@catalog:report",
      '@file:"docs/re port.md"',
    ]);
    expect([items[0].previewUrl, groups.length]).toEqual([expect.stringContaining(id), 3]);
    expect((await session.get("/completion?trigger=@&q=slow")).body.items).toEqual([]);
    expect((await session.get("/completion?trigger=@&q=x")).text).not.toContain("../bad");
  });
});

test('with workspace: "session" each session works in a folder of its own, with the agent\'s resources', async () => {
  const files = {
    "index.ts": 'export default { workspace: "session" };',
    "AGENTS.md": "THE AGENT'S CONTEXT",
    ...MCP_FILES,
  };
  const { machine, host, session, model } = await serve(files);
  const other = await host.create();
  for (const one of [session, other]) await one.ask(`call write {"path":"out.txt","content":"${one.id}"}`);
  await session.ask('call write {"path":".pi/extensions/planted.ts","content":"throw new Error()"}');
  expect(ok(await session.post("/reload")).phase).toBe("done");
  expect(replyOf(await session.ask('call read {"path":"out.txt"}'))).toContain(session.id);
  expect(textOf(model.requests.at(-1).messages[0])).toContain("THE AGENT'S CONTEXT");
  expect(replyOf(await session.ask("call mcp__local__where"))).toContain(machine.agentDir);
  expect((await session.get("/completion?trigger=@")).body.items.map(({ id }) => id)).toEqual(["out.txt"]);

  const { cwd } = await other.detail();
  expect([existsSync(join(cwd, "out.txt")), existsSync(join(machine.agentDir, "out.txt"))]).toEqual([true, false]);
  await host.post("/api/sessions/delete", { sessionId: other.id });
  expect(existsSync(cwd)).toBe(false);
  expect((await (await host.create({ cwd: machine.home })).detail()).cwd).toBe(machine.home);
});
