import { messageOf } from "../protocol/errors.ts";
import type { SurfaceResult } from "../protocol/surfaces.ts";

/** Runs a command, which fails by throwing or by returning `{ ok: false, error }`. */
export async function toSurfaceResult(domain: string, action: string, command: () => unknown): Promise<SurfaceResult> {
  try {
    const data = await command();
    const { ok, error } = Object(data);
    if (ok === false && error) throw error;
    return { domain, action, ok: true, data };
  } catch (error) {
    const { code } = Object(error);
    return {
      domain,
      action,
      ok: false,
      error: { code: typeof code === "string" ? code : "dispatch_failed", message: messageOf(error) },
    };
  }
}
