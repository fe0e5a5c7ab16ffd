// node runner-bootstrap.mjs --agent <entry> [--cwd <dir>] [--agent-dir <dir>] [--session-id <id>] [--model <m>] [--trusted]
import { cacheDir, launch } from "./bin/launcher.mjs";

await launch(async () => {
  const { main } = await import(process.argv[2] === "--service" ? "./dist/service/main.js" : "./dist/runner/main.js");
  await main({ cacheDir });
});
