/** Ctrl-C reaches the command twice when a launcher passes it on. A later one means "now". */
const SAME_SIGNAL_MS = 500;

let signalled: Promise<NodeJS.Signals> | undefined;

/** Settles with the first signal that asks the command to end. */
export function untilSignal(): Promise<NodeJS.Signals> {
  let firstAt: number | undefined;
  signalled ??= new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
      process.on(signal, () => {
        firstAt ??= performance.now();
        if (performance.now() - firstAt > SAME_SIGNAL_MS) process.exit(1);
        resolve(signal);
      });
    }
  });
  return signalled;
}
