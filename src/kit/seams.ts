/** What the runner, or another copy of the kit, has put on `scope` under `key`. */
export function seamOf<T>(scope: object, key: string): T | undefined {
  return (scope as Record<string, T | undefined>)[key];
}

/** Stands in for a method that needs a host, outside one. */
export function needsHost(what: string): () => Promise<never> {
  return () => Promise.reject(new Error(`${what} is only available in a session that pi-web hosts.`));
}
