export const VARIABLES = ["PWD", "SESSION_ID", "HOME", "USER", "PROJECT_DIR"] as const;

export type Variables = Partial<Record<string, string>>;

export const VARIABLE = /@([A-Z_]+)@/g;

/** The values of `@NAME@` tokens, for a process with this environment and working folder. */
export function variablesOf(env: Variables, cwd: string): Variables {
  return {
    PWD: cwd,
    SESSION_ID: env.PIZZAPI_SESSION_ID,
    HOME: env.HOME ?? env.USERPROFILE,
    USER: env.USER ?? env.USERNAME,
    PROJECT_DIR: env.PIZZAPI_PROJECT_DIR || cwd,
  };
}

/** Replaces the tokens in every text within `value`. One with no value stays as it is. */
export function expand<T>(value: T, variables: Variables): T {
  const replace = (text: string) => text.replace(VARIABLE, (token, name) => variables[name] ?? token);
  return JSON.parse(JSON.stringify(value), (_key, item) => (typeof item === "string" ? replace(item) : item));
}

/** What a panel finds in its query: those that it requires, in camel case, and always the session and its folder. */
export function panelQuery(requires: readonly string[], variables: Variables, runnerId: string): URLSearchParams {
  const query = new URLSearchParams({ runnerId });
  for (const name of ["SESSION_ID", "PROJECT_DIR", ...requires]) {
    const key = name.toLowerCase().replace(/_(.)/g, (_, letter) => letter.toUpperCase());
    if (Object.hasOwn(variables, name)) query.set(key, variables[name] ?? "");
  }
  return query;
}
