/** What a panel may ask of the app, always for its own session. */
export type PanelCall =
  | { call: "watch" }
  | { call: "state"; key: string; value?: unknown; op?: "delete"; rev?: number }
  | { call: "surface"; domain: string; action: string; args?: unknown }
  | { call: "route"; name: string; query?: Record<string, string>; body?: unknown };

export type ToPanel =
  | { id: number; result?: unknown; error?: { code?: string; message: string } }
  | { changes: [key: string, entry: { value: unknown; rev: number } | undefined][] };
