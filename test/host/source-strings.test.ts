import { mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { parseSource } from "../../src/host/source/source.ts";
import { writeFiles } from "../support/files.ts";

const SEEDED = { seed: 5, numRuns: 500 };
const base = realpathSync(mkdtempSync(join(tmpdir(), "pi-web-")));
afterAll(() => rmSync(base, { recursive: true }));

const word = fc.stringMatching(/^[a-z][a-z0-9_-]{0,6}$/);
const repository = fc.record({
  host: fc.constantFrom("git.example", "git.example:2222", "[::1]:8080"),
  path: fc.array(word, { minLength: 1, maxLength: 3 }).map((parts) => parts.join("/")),
  ref: fc.option(fc.stringMatching(/^\w{1,5}([./+-]\w{1,5}){0,2}$/)),
});
const STARTS = ["", "git:", "git://", "git:ssh://", "https://", "http://", "ssh://", "git:git.example/", "./", "~"];
const PIECES = [..."/@:.-#?%\\ \t\n\0[]é", "..", "%2e", "a", "b", "git.example", "HEAD", "git:", "https://", "22"];
const anyText = fc
  .tuple(fc.constantFrom(...STARTS), fc.array(fc.constantFrom(...PIECES), { maxLength: 8 }))
  .map(([start, pieces]) => start + pieces.join(""));

test("every spelling of a repository has one name, without its credentials", async () => {
  const start = fc.constantFrom("git:", "https://", "git:https://");
  const credentials = fc.constantFrom("", "token@", "user:secret@");
  const property = fc.property(start, credentials, repository, fc.boolean(), (start, login, repo, slash) => {
    const ref = repo.ref === null ? "" : `@${repo.ref}`;
    const source = parseSource(`${start}${login}${repo.host}/${repo.path}${slash ? "/" : ""}${ref}`, base);
    expect(source).toMatchObject({ name: `https://${repo.host}/${repo.path}${ref}`, ref: repo.ref ?? "HEAD" });
    expect(source.type === "git" && source.url.href).toBe(`https://${login}${repo.host}/${repo.path}`);
  });
  await fc.assert(property, SEEDED);
});

test("any text is refused with a code, or has a name that means the same and gives git no option", async () => {
  const seen = new Set();
  const property = fc.property(anyText, (text) => {
    let source;
    try {
      source = parseSource(text, base);
    } catch (error) {
      seen.add(error.code);
      return;
    }
    seen.add(source.type);
    expect(parseSource(source.name, base)).toMatchObject({ type: source.type, name: source.name });
    if (source.type === "local") return;
    expect(["https:", "http:", "ssh:", "git:"]).toContain(source.url.protocol);
    expect(`${source.url.host} ${source.ref}`).toMatch(/^[^-\s]\S* \w[^\s:]*$/);
  });
  await fc.assert(property, { ...SEEDED, numRuns: 5000 });
  expect(seen).toEqual(new Set(["git", "local", "INVALID_SOURCE", "SOURCE_NOT_FOUND"]));
});

test("every path to a folder has one name", async () => {
  const dir = writeFiles(join(base, "my agent@1"), {});
  symlinkSync(dir, join(base, "link"));
  const property = fc.property(
    fc.constantFrom("./", `${base}/`),
    fc.array(fc.constantFrom("./", "/", "link/../", "my agent@1/../")),
    fc.constantFrom("link", "link/", "my agent@1", "my agent@1/."),
    (start, detours, end) => {
      expect(parseSource(start + detours.join("") + end, base)).toEqual({ type: "local", name: dir, path: dir });
    },
  );
  await fc.assert(property, SEEDED);
});
