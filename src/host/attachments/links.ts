import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import type { MetaStore } from "../../store/meta.ts";

const SECRET_KEY = "attachment-secret";

/** A link as `url` writes it. The first group is its attachment's id. */
export const LINK = /\/api\/attachments\/(att_[\w-]+)\/raw\?exp=\d+&sig=[\da-f]{64}/g;

/** Signs links that open one attachment or panel, for a while, to anyone who has them. */
export class Links {
  private constructor(
    private readonly secret: string,
    private readonly lifetimeMs: number,
  ) {}

  /** Without a given secret one is made and stored, so that links outlive a restart. */
  static async open(
    meta: MetaStore,
    { secret, linkLifetimeMs }: { secret?: string; linkLifetimeMs: number },
  ): Promise<Links> {
    return new Links(secret ?? (await meta.getOrSet(SECRET_KEY, randomBytes(32).toString("hex"))), linkLifetimeMs);
  }

  /** The link to an attachment. */
  url(id: string, lifetimeMs = this.lifetimeMs): string {
    return `/api/attachments/${id}/raw?${new URLSearchParams(this.sign(id, lifetimeMs))}`;
  }

  sign(id: string, lifetimeMs: number): { exp: string; sig: string } {
    const exp = String(Math.round(Date.now() + lifetimeMs));
    return { exp, sig: this.#sign(id, exp) };
  }

  isValid(id: string, exp = "", sig = ""): boolean {
    const isWellFormed = /^\d+$/.test(exp) && /^[\da-f]{64}$/.test(sig);
    return (
      isWellFormed && timingSafeEqual(Buffer.from(sig), Buffer.from(this.#sign(id, exp))) && Number(exp) > Date.now()
    );
  }

  #sign(id: string, exp: string): string {
    return createHmac("sha256", this.secret).update(`${id}.${exp}`).digest("hex");
  }
}
