import * as z from "zod";
import { ErrorBody, PiObject } from "./agent.ts";
import { TriggerDef } from "./events.ts";

const text = z.string().optional();
const flag = z.boolean().optional();
const SigilType = z
  .string()
  .regex(/^[A-Za-z][\w-]*$/, "must be a letter, then letters, digits, _ and -")
  .toLowerCase();

export const SigilDef = z.object({
  type: SigilType,
  label: z.string(),
  description: text,
  icon: text,
  resolve: z
    .string()
    .regex(/^\/[!-~]*$/, "must be a path such as /api/resolve/item/{id}")
    .optional(),
  schema: PiObject.optional(),
  aliases: z.array(SigilType).optional(),
  variants: z.array(z.object({ name: z.string(), description: text })).optional(),
  serviceId: text.describe("Absent for one that is built in"),
});
export type SigilDef = z.infer<typeof SigilDef>;

export const ResolvedSigil = z.object({
  title: z.string(),
  text: z.string().describe("For copying and export"),
  url: text.describe("http, https, or pizzapi://panel/<serviceId>"),
  description: text,
  status: text,
  author: text,
  image: text,
});
export type ResolvedSigil = z.infer<typeof ResolvedSigil>;

/** How the app looks for the sessions that work in one folder. */
export const SessionMode = z.object({
  id: z.string().min(1),
  label: z.string(),
  icon: text,
  workspace: z.string().describe("Declared from ~/; the API gives the whole path"),
  ui: z
    .object({
      preset: z.enum(["work", "coding"]).optional(),
      chrome: z.record(z.string(), z.boolean()).optional(),
      toolRendering: z.enum(["detailed", "activity"]).optional(),
      vocabulary: z.object({ session: text, sessions: text, newSession: text }).optional(),
      accent: z
        .string()
        .regex(/^#([\da-f]{3}|[\da-f]{6})$/i, "must be a colour such as #7c3aed")
        .optional(),
      composerPlaceholder: text,
      home: z
        .object({
          greeting: text,
          suggestions: z.array(z.object({ label: z.string(), icon: text, prompt: z.string() })).optional(),
          recent: flag,
        })
        .optional(),
      artifacts: z.object({ enabled: flag }).optional(),
      scheduled: flag,
    })
    .default({}),
});
export type SessionMode = z.infer<typeof SessionMode>;

const PanelPlacement = z.enum([
  "left-top",
  "left-middle",
  "left-bottom",
  "right-top",
  "right-middle",
  "right-bottom",
  "center-top",
  "center-bottom",
]);

export const PanelOptions = z.object({
  placement: PanelPlacement.optional(),
  defaultOpen: flag,
  launcher: z
    .object({ surface: z.literal("session-list"), position: z.enum(["bottom-left", "bottom-right"]).optional() })
    .optional(),
});

export const ServiceInfo = z.object({
  id: z.string(),
  label: z.string(),
  icon: z.string().describe("A Lucide name"),
  file: z.string().describe("What declares it"),
  status: z.enum(["starting", "running", "failed"]),
  pid: z.number().optional(),
  error: ErrorBody.optional().describe("Why it last failed, or is running on old code"),
  triggers: z.array(TriggerDef),
  sigils: z.array(SigilDef),
});
export type ServiceInfo = z.infer<typeof ServiceInfo>;

export const ServiceList = z.object({
  services: z.array(ServiceInfo),
  problems: z.array(z.string()).describe("What was found but is not run, and why"),
  modes: z.array(SessionMode),
});
export type ServiceList = z.infer<typeof ServiceList>;

/** What the services add to one session's page. */
export const SessionServices = z.object({
  mode: SessionMode.optional(),
  panels: z.array(
    PanelOptions.extend({
      serviceId: z.string(),
      label: z.string(),
      icon: z.string(),
      url: z.string().describe("Signed, with the query that the panel requires"),
      version: z.number().optional().describe("Changes when the service starts again"),
    }),
  ),
  sigilDefs: z.array(SigilDef),
});
export type SessionServices = z.infer<typeof SessionServices>;

export const ServiceMessage = z.object({
  serviceId: z.string(),
  type: z.string(),
  payload: z.unknown().optional(),
  id: text,
  requestId: text,
  sessionId: text,
});
export type ServiceMessage = z.infer<typeof ServiceMessage>;

export const InstalledPackage = z.object({
  source: z.string(),
  identity: z.string().describe("What a grant names: npm:<name>, git:<host>/<path> or local:<folder>"),
  scope: z.enum(["user", "project"]),
  dir: text.describe("Absent if it is not on disk"),
});
export type InstalledPackage = z.infer<typeof InstalledPackage>;

/** What a package's overlay gives to sessions, as the texts of its files. */
export const SessionOverlay = z.object({
  rules: z.array(z.string()),
  agents: z.array(z.object({ file: z.string(), text: z.string() })),
  mcp: z.unknown().optional(),
});
export type SessionOverlay = z.infer<typeof SessionOverlay>;
