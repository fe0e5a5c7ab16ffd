export interface EventSettings {
  /** The wait before each new attempt at a delivery. After the last, it has failed. */
  retryMs: number[];
  /** How long a dialog of an unattended run waits for a person. */
  dialogMs: number;
  /** How long a parent has to answer a child. */
  parentMs: number;
  routesFile?: string;
  /** Where to announce what needs a person. */
  notify?: { url: string; secret?: string };
  /** The command's variables, with its `.env` files as they are now. */
  env(): Record<string, string | undefined>;
}
