/** Steps to take, last first, when the command ends. */
export type CleanUp = (() => unknown)[];

export async function runCleanUp(cleanUp: CleanUp): Promise<void> {
  for (let step = cleanUp.pop(); step; step = cleanUp.pop()) await step();
}
