import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import type { SessionOverlay } from "../protocol/services.ts";
import { complete, type Declaration, Manifest } from "./declaration.ts";
import { inFile, pathInside, readJsonFile, readSmallFile } from "./files.ts";

const Paths = z.array(z.string()).default([]);

const PackageJson = z.object({
  pi: z
    .object({
      pizzapi: z
        .strictObject({
          schemaVersion: z.literal(1),
          services: z.array(Manifest.strict()).default([]),
          agents: Paths,
          rules: Paths,
          mcp: z.string().optional(),
        })
        .optional(),
    })
    .optional(),
});

export interface Overlay extends SessionOverlay {
  services: Declaration[];
}

/** The `pi.pizzapi` of a package's `package.json`, with the files that it names. Any fault voids all of it. */
export function readOverlay(root: string): Overlay {
  const file = join(root, "package.json");
  const overlay = existsSync(file) ? readJsonFile(file, PackageJson).pi?.pizzapi : undefined;
  if (!overlay) return { services: [], rules: [], agents: [] };
  const locate = (path: string) => pathInside(root, path);
  const markdown = (paths: string[]) =>
    paths.map(locate).flatMap((path) => {
      const names = statSync(path).isDirectory()
        ? readdirSync(path)
            .sort()
            .filter((name) => /^[^.].*\.md$/i.test(name))
        : [""];
      return names
        .map((name) => locate(join(path, name)))
        .map((one) => ({ file: one, text: readSmallFile(one).replaceAll("\r\n", "\n") }));
    });
  return inFile(file, () => ({
    services: overlay.services.map((manifest) => complete(manifest, { file, locate, isStrict: true })),
    rules: markdown(overlay.rules).map(({ text }) => text.trim()),
    agents: markdown(overlay.agents),
    mcp: overlay.mcp && readJsonFile(locate(overlay.mcp), z.looseObject({})),
  }));
}
