const PLACEHOLDER = /\{\{([^{}]*)\}\}|\{\{/g;
const PATH = /^[\p{L}\p{M}\p{N}_$@-]+(\.[\p{L}\p{M}\p{N}_$@-]+)*$/u;

/** What is wrong with a prompt template, if anything. */
export function templateProblem(template: string): string | undefined {
  for (const [whole, path] of template.matchAll(PLACEHOLDER)) {
    if (path === undefined) return "has a {{ with no field and }} after it";
    if (!PATH.test(path.trim())) return `has ${whole.slice(0, 80)}, which is not a field such as {{issue.title}}`;
  }
  return undefined;
}

/** Replaces each placeholder, in one pass: what `fill` returns is never read as a template. */
export function fillTemplate(template: string, fill: (path: string) => string): string {
  return template.replace(PLACEHOLDER, (whole, path?: string) => (path === undefined ? whole : fill(path.trim())));
}
