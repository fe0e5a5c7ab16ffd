#!/usr/bin/env node
import { fileURLToPath } from "node:url";
import { launch } from "./launcher.mjs";

await launch(async () => {
  const { main } = await import("../dist/cli/main.js");
  const inPackage = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
  await main({
    root: inPackage("").slice(0, -1),
    bootstrap: inPackage("runner-bootstrap.mjs"),
    webDir: inPackage("dist/web"),
  });
});
