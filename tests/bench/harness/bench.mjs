// What a contender written for Node uses to time its workloads and report its figures.

/** Reports a figure. A row picks one by its `metric`.
 * @param {string} metric
 * @param {number} value */
export function report(metric, value) {
    console.log(`${metric} ${value}`);
}

/** Times rounds, after enough of them to warm the compiler, and reports the median round.
 * @param {() => Promise<number>} round does the work, and returns the number of operations */
export async function measure(round) {
    const milliseconds = Number(process.env.BENCH_MILLISECONDS ?? 40);
    for (const end = performance.now() + 3 * milliseconds; performance.now() < end; ) await round();

    const samples = { ns: [], cpu_ns: [] };
    const end = performance.now() + milliseconds;
    do {
        const cpuBefore = process.cpuUsage();
        const before = process.hrtime.bigint();
        const operations = await round();
        samples.ns.push(Number(process.hrtime.bigint() - before) / operations);
        const cpu = process.cpuUsage(cpuBefore);
        samples.cpu_ns.push(((cpu.user + cpu.system) * 1000) / operations);
    } while (performance.now() < end);

    for (const [metric, values] of Object.entries(samples)) {
        report(metric, values.sort((a, b) => a - b)[(values.length - 1) >> 1]);
    }
}

/** Lists the workloads, or runs the one that the command line names.
 * @param {Record<string, (size: number) => Promise<void>>} workloads */
export async function main(workloads) {
    const [name, size] = process.argv.slice(2);
    if (name === undefined) console.log(Object.keys(workloads).join("\n"));
    else await workloads[name](Number(size));
}
