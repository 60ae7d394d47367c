/** Runs cases where `bun:test` is missing, and prints one verdict for each. */
export async function reportCases(cases, subject) {
  for (const [name, run] of Object.entries(cases)) {
    await run(subject).then(
      () => console.log(`ok ${name}`),
      (error) => console.log(`FAILED ${name}\n${error.stack}`),
    );
  }
}

export const allPassed = (cases) =>
  Object.keys(cases)
    .map((name) => `ok ${name}\n`)
    .join("");
