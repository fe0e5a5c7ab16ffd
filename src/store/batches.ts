/** Few enough rows for one statement's variables, and for other sessions not to feel the write. */
const ROWS_PER_STATEMENT = 250;

export function* batches<T>(rows: readonly T[]): Generator<T[]> {
  for (let at = 0; at < rows.length; at += ROWS_PER_STATEMENT) yield rows.slice(at, at + ROWS_PER_STATEMENT);
}
