import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export type FlagValues = Record<string, unknown>;

/** pi sets flags only once every factory has run. As a flag's default, a value is there as soon as it is registered. */
export function applyFlags(api: ExtensionAPI, values: FlagValues): void {
  const register = api.registerFlag;
  api.registerFlag = (name, options) => {
    if (!Object.hasOwn(values, name)) return register(name, options);
    const text = typeof values[name] === "object" ? undefined : String(values[name]);
    const value = options.type === "string" ? text : text === "true" || (text === "false" ? false : undefined);
    if (value === undefined)
      throw new Error(`The flag "${name}" takes a ${options.type}, not ${JSON.stringify(values[name])}`);
    register(name, { ...options, default: value } as typeof options);
  };
}
