import * as z from "zod";

const Failure = z.object({ code: z.string(), message: z.string() });
const call = { domain: z.string(), action: z.string() };

export const SurfaceCall = z.object({ ...call, args: z.unknown().optional() });
export type SurfaceCall = z.infer<typeof SurfaceCall>;

export const SurfaceResult = z.discriminatedUnion("ok", [
  z.object({ ...call, ok: z.literal(true), data: z.unknown().optional() }),
  z.object({ ...call, ok: z.literal(false), error: Failure }),
]);
export type SurfaceResult = z.infer<typeof SurfaceResult>;

export const SurfaceInfo = z.object({ domain: z.string(), actions: z.array(z.string()) });

export const UiRpcRequest = z.object({
  correlationId: z.string().min(1).max(200),
  point: z.enum(["slash", "mention", "autocomplete", "inlineComplete", "command"]),
  action: z.enum(["list", "resolve", "execute", "complete"]),
  payload: z.unknown().optional(),
});

export const UiRpcResponse = z.object({
  correlationId: z.string(),
  ok: z.boolean(),
  result: z.unknown().optional(),
  error: Failure.optional(),
});
