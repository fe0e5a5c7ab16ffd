import { SKIP_POSTGRES } from "./postgres.ts";

export function teardown() {
  if (SKIP_POSTGRES)
    console.warn("Skipped: test/cluster, and the PostgreSQL half of test/store. They need initdb on the PATH.");
}
