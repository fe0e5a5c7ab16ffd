import { readFile, realpath } from "node:fs/promises";
import { join } from "node:path";
import { getMimeType } from "hono/utils/mime";
import type { Links } from "../host/attachments/links.ts";
import { isInside } from "../host/source/paths.ts";
import { PiWebError } from "../protocol/errors.ts";
import { COMMON_HEADERS } from "./response.ts";

const LINK_LIFETIME_MS = 7 * 86_400_000;

/** It holds in a tab of its own too. There a panel has no origin, and so none of the user's rights. */
export const SANDBOX = "sandbox allow-scripts allow-forms allow-downloads";

export const PANEL_HEADERS = {
  ...COMMON_HEADERS,
  "Access-Control-Allow-Origin": "*",
  "Referrer-Policy": "no-referrer",
};

/** The part of a panel's path that opens it, so that its relative links carry it too. */
export function signPanel(links: Links, subject: string): string {
  const { exp, sig } = links.sign(`panel ${subject}`, LINK_LIFETIME_MS);
  return `${exp}.${sig}`;
}

export function checkPanel(links: Links, subject: string, signature: string): void {
  const [exp, sig] = signature.split(".");
  if (!links.isValid(`panel ${subject}`, exp, sig))
    throw new PiWebError("INVALID_SIGNATURE", "This panel's link is wrong or has expired. Reload the page.");
}

/** A file in `dir` that is not hidden, and that no link leads out to. */
export async function panelFile(dir: string | undefined, path: string): Promise<Response> {
  try {
    const file = await realpath(join(dir ?? "", path));
    if (dir && isInside(file, await realpath(dir)) && !/(^|[\\/])\./.test(path)) {
      const headers = {
        ...PANEL_HEADERS,
        "Content-Type": getMimeType(path.toLowerCase()) ?? "application/octet-stream",
        "Content-Security-Policy": `${SANDBOX}; default-src 'self' 'unsafe-inline' data: blob:; form-action 'none'`,
      };
      return new Response(await readFile(file), { headers });
    }
  } catch {}
  throw new PiWebError("NOT_FOUND", `The panel has no file ${path.slice(0, 200)}.`);
}
