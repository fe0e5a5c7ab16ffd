import * as z from "zod";
import { formatPath } from "./errors.ts";
import { isTooDeep } from "./json.ts";

const Size = z.enum(["xs", "sm", "md", "lg", "xl"]);

const style = z
  .strictObject({
    tone: z.enum(["default", "muted", "primary", "success", "warning", "danger", "info"]),
    size: Size,
    gap: Size,
    pad: Size,
    align: z.enum(["start", "center", "end", "between"]),
    weight: z.enum(["normal", "medium", "semibold", "bold"]),
  })
  .partial()
  .optional();

const text = z.string();
const node = <T extends string, S extends z.ZodRawShape>(el: T, shape: S) => z.object({ el: z.literal(el), ...shape });

const Box = z.object({
  el: z.literal("box"),
  direction: z.enum(["row", "col"]).optional(),
  style,
  get children(): z.ZodOptional<z.ZodArray<typeof UiNode>> {
    return z.array(UiNode).optional();
  },
});

export const UiNode = z.discriminatedUnion("el", [
  Box,
  node("text", { text, style }),
  node("badge", { text, style }),
  node("heading", { text, level: z.literal([1, 2, 3]).optional(), style }),
  node("divider", {}),
  node("code", { text, lang: text.optional(), block: z.boolean().optional() }),
  node("link", { text, href: text.regex(/^(https?:\/\/|mailto:)/i, "must be an http, https or mailto address") }),
  node("list", { items: z.array(text), ordered: z.boolean().optional() }),
  node("keyValue", { rows: z.array(z.object({ key: text, value: text })) }),
  node("table", { columns: z.array(text), rows: z.array(z.array(text)), caption: text.optional() }),
  node("image", {
    src: text.regex(
      /^(https?:\/\/|data:image\/|\/api\/attachments\/)/i,
      "must be an http, https, data:image or attachment address",
    ),
    alt: text.optional(),
    style,
  }),
]);
export type UiNode = z.infer<typeof UiNode>;

/** Something for a client to draw: one of its own components, or a tree of plain nodes. It is data, never code. */
export const UiSpec = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("builtin"),
    component: text.min(1),
    props: z.record(text, z.unknown()).optional(),
    title: text.optional(),
  }),
  z.object({ kind: z.literal("sandbox"), root: UiNode, title: text.optional() }),
]);
export type UiSpec = z.infer<typeof UiSpec>;

export function parseUiSpec(
  value: unknown,
): { spec: UiSpec; problem?: undefined } | { spec?: undefined; problem: string } {
  if (isTooDeep(JSON.stringify(value) ?? "")) return { problem: "it is nested too deeply" };
  const { data, error } = UiSpec.safeParse(value);
  if (data) return { spec: data };
  return {
    problem: error.issues
      .slice(0, 3)
      .map(({ path, message }) => `${formatPath(path) || "spec"}: ${message}`)
      .join("; "),
  };
}
