import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, parse, resolve } from "node:path";
import * as z from "zod";
import { TriggerDef } from "../protocol/events.ts";
import { PanelOptions, SessionMode, SigilDef } from "../protocol/services.ts";
import { validate } from "../protocol/validate.ts";
import { expand, VARIABLES, type Variables } from "../protocol/variables.ts";
import { inFile, readJsonFile } from "./files.ts";

export const ENTRY = /(?<!\.(d|test|spec))\.m?[jt]s$/;
const RESERVED = ["terminal", "file-explorer", "git", "memory", "process", "time", "tunnel", "lifecycle", "webhook"];

const ServiceId = z
  .string()
  .regex(/^[a-z][a-z0-9-]{0,63}$/, "must be lowercase letters, digits and hyphens")
  .refine((id) => !RESERVED.includes(id), "is reserved");

const Definitions = z.union([z.string(), z.array(z.unknown())], "must be an array, or the path of a JSON file");

export const Manifest = z.object({
  id: ServiceId,
  label: z.string().min(1),
  icon: z.string().default("square"),
  entry: z.string().regex(ENTRY, "must be a .ts, .js, .mts or .mjs file").default("./index.ts"),
  panel: PanelOptions.extend({
    dir: z.string().optional(),
    requires: z.array(z.enum(VARIABLES)).default([]),
  }).optional(),
  triggers: Definitions.optional(),
  sigils: Definitions.optional(),
  sessionModes: z.array(SessionMode.extend({ workspace: z.string().startsWith("~/") })).default([]),
  modes: z.array(z.string()).default([]),
});

/** All that is known of a service without running it. */
export interface Declaration extends Omit<z.infer<typeof Manifest>, "triggers" | "sigils"> {
  triggers: TriggerDef[];
  sigils: SigilDef[];
  /** With no manifest, only its code can say what its id is. */
  isBare?: boolean;
  /** Entries that were left out. */
  warnings: string[];
  /** Those that it was read from, or would have been. */
  files: string[];
}

/** A service in a folder of services: a folder with a `manifest.json`, or just code. */
export function readLoose(path: string, variables: Variables): Declaration {
  const file = join(path, "manifest.json");
  if (existsSync(file)) {
    const manifest = readJsonFile(file, Manifest);
    return inFile(file, () =>
      complete(manifest, { file, locate: (named) => resolve(path, expand(named, variables)), isStrict: false }),
    );
  }
  const entry = ENTRY.test(path)
    ? path
    : ["ts", "js", "mts", "mjs"].map((end) => join(path, `index.${end}`)).find(existsSync);
  const id = ENTRY.test(path) ? parse(path).name : basename(path);
  return inFile(path, () => {
    if (!entry) throw new Error("It has no manifest.json and no index.ts");
    return {
      id,
      label: id,
      icon: "square",
      entry,
      triggers: [],
      sigils: [],
      sessionModes: [],
      modes: [],
      isBare: true,
      warnings: [],
      files: [file],
    };
  });
}

/** Finds a manifest's files and reads its definitions. Unless `isStrict`, a bad one of those is only left out. */
export function complete(
  manifest: z.infer<typeof Manifest>,
  { file, locate, isStrict }: { file: string; locate(path: string): string; isStrict: boolean },
): Declaration {
  const entry = locate(manifest.entry);
  if (!existsSync(entry)) throw new Error(`The entry ${entry} does not exist`);
  const warnings: string[] = [];
  const files = [file];

  function definitions<S extends z.ZodType>(name: "triggers" | "sigils", schema: S): z.output<S>[] {
    const given = manifest[name];
    // A file of that name outranks the manifest. A package has it beside the entry.
    const split = typeof given === "string" ? locate(given) : join(dirname(isStrict ? entry : file), `${name}.json`);
    const isSplit = typeof given === "string" || existsSync(split);
    const read = isSplit ? readJsonFile(split, z.unknown()) : (given ?? []);
    const items = inFile(split, () =>
      validate(z.object({ [name]: z.array(z.unknown()) }), Array.isArray(read) ? { [name]: read } : read),
    );
    files.push(split);
    return (items[name] ?? []).flatMap((item, at) => {
      const key = `${name}.${at}`;
      try {
        return inFile(
          isSplit ? split : file,
          () => validate(z.object({ [key]: schema }), { [key]: item })[key],
        ) as z.output<S>;
      } catch (error) {
        if (isStrict) throw error;
        warnings.push(`Left out: ${(error as Error).message}`);
        return [];
      }
    });
  }

  const { panel } = manifest;
  const panelDir = panel?.dir === undefined ? join(dirname(isStrict ? entry : file), "panel") : locate(panel.dir);
  return {
    ...manifest,
    entry,
    panel: panel && { ...panel, dir: panelDir },
    triggers: definitions("triggers", TriggerDef),
    sigils: definitions("sigils", SigilDef).map((sigil) => ({ ...sigil, serviceId: manifest.id })),
    sessionModes: manifest.sessionModes.map((mode) => ({
      ...mode,
      workspace: join(homedir(), mode.workspace.slice(2)),
    })),
    warnings,
    files: [...files, ...(panel ? [join(panelDir, "index.html")] : [])],
  };
}
