const KiB = 1024;
const MiB = 1024 * KiB;

/** The fixed limits. `docs/limits.md` explains each one. */
export const LIMITS = {
  bodyBytes: MiB,
  messageBodyBytes: 32 * MiB,
  jsonDepth: 200,
  routeReplyBytes: 64 * MiB,
  frameBytes: 400 * MiB,
  callsPerSession: 2048,
  inboxItems: 1000,
  waitingSessions: 512,
  streamsPerSession: 1024,
  attachmentsPerSession: 10_000,
  stateKeyLength: 512,
  stateValueBytes: MiB,
  stateTotalBytes: 64 * MiB,
  stateDeletedKeys: 10_000,
  eventTextChars: 64 * KiB,
  eventDepth: 10,
  eventsKept: 50_000,
  webhookBodyBytes: 5 * MiB,
  routesPerSession: 200,
  deliveriesPerSession: 10_000,
  queuedSpawns: 1000,
  logEntries: 1000,
  logEntryChars: 16 * KiB,
  replayBytes: 4 * MiB,
  turnReplayChars: 8 * MiB,
  stalledClientBytes: 8 * MiB,
  slowClientBytes: 96 * MiB,
} as const;

export function formatBytes(bytes: number): string {
  return bytes % MiB === 0 ? `${bytes / MiB} MiB` : `${bytes} bytes`;
}
