/** Times the workloads that the command line names (`DATA_DIR RUNS WORKLOAD...`), and prints JSON as spark-peer does. */
export async function reportRuns(run: (workload: string, dir: string) => Promise<string>): Promise<void> {
  const [dir, runs, ...names] = process.argv.slice(2);
  for (const workload of names) {
    const seconds: number[] = [];
    let answer = "";
    while (seconds.length < Number(runs)) {
      const started = performance.now();
      answer = await run(workload, dir);
      seconds.push(Math.round(10 * (performance.now() - started)) / 10_000);
    }
    console.log(JSON.stringify({ workload, answer, seconds }));
  }
}
