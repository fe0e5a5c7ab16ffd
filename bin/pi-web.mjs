#!/usr/bin/env node
import { fileURLToPath } from "node:url";
import { launch } from "./launcher.mjs";

await launch(async () => {
  const { main } = await import("../dist/cli/main.js");
  await main({ bootstrap: fileURLToPath(new URL("../runner-bootstrap.mjs", import.meta.url)) });
});
