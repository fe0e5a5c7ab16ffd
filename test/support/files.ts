import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Writes each text to its path under `dir`; an object is written as JSON. */
export function writeFiles(dir, files) {
  mkdirSync(dir, { recursive: true });
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(
      join(dir, name),
      typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content),
    );
  }
  return dir;
}

/** The source of an agent with these route handlers, which take GET and POST, and any other `fields`. */
export function agentWith(handlers, { top = "", fields = "" } = {}) {
  const routes = Object.entries(handlers).map(
    ([name, handler]) => `{ name: "${name}", methods: ["GET", "POST"], handler: ${handler} }`,
  );
  return `import * as kit from "pi-web-runner/kit";
const state = kit.getSessionState();
${top}
export default { routes: [${routes.join(",\n")}], ${fields} };
`;
}

/** The source of a tool whose `execute` has this body, and sees `args`, `signal`, `onUpdate` and `ctx`. */
export function tool(name, body) {
  return `{ name: "${name}", label: "${name}", description: "${name}", parameters: { type: "object", properties: {} },
    async execute(_id, args, signal, onUpdate, ctx) {
      const result = await (async () => { ${body} })();
      return typeof result === "string" ? { content: [{ type: "text", text: result }], details: {} } : result;
    } }`;
}

/** One pixel, in base64. */
export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/** The files of an MCP server with one tool, `where`, which answers with the server's pid and folder. */
export const MCP_FILES = {
  ".pi/mcp.json": { mcpServers: { local: { command: process.execPath, args: ["server.cjs"], exposure: "direct" } } },
  "server.cjs": `require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    const result = {
      initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "local", version: "1" } },
      "tools/list": { tools: [{ name: "where", inputSchema: { type: "object", properties: {} } }] },
      "tools/call": { content: [{ type: "text", text: process.pid + " " + process.cwd() }] },
    }[method];
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: result ?? {} }));
  });`,
};
