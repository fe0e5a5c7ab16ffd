/** What a provider's or service's module stands for: an object, a class, or a function that returns an object. */
export async function instantiate(module: unknown): Promise<Record<string, unknown>> {
  const exported = Object(module).default ?? module;
  const made = typeof exported !== "function" ? exported : await (exported.prototype ? new exported() : exported());
  const missing = ["init", "dispose"].filter((name) => typeof made?.[name] !== "function").map((name) => `${name}()`);
  if (typeof made?.id !== "string" || !made.id) missing.unshift("id");
  if (missing.length > 0) throw new Error(`The default export has no ${missing.join(" and no ")}`);
  return made;
}
