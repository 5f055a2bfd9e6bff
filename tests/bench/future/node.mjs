// The workloads for futures on Node, each in the fastest form that it has.
import { strictEqual } from "node:assert";

import { main } from "../harness/bench.mjs";
import {
    STEPS,
    measureChecked,
    withTimeout,
    settler,
    keepLastSettler,
    measureBatches,
    settleAll,
} from "./workloads/promises.mjs";

await main({
    // This is faster than queueMicrotask, which tracks an asynchronous resource.
    microtask: (size) =>
        measureChecked(size, () => {
            const settled = Promise.resolve();
            let done = 0;
            return new Promise((resolve) => {
                const next = () => void (++done < size ? settled.then(next) : resolve(done));
                settled.then(next);
            });
        }),

    then_chain: (size) =>
        measureChecked(size, () => {
            const addOne = (/** @type {number} */ value) => value + 1;
            let last = Promise.resolve(0);
            for (let i = 0; i < size; i++) last = last.then(addOne);
            return last;
        }),

    future_chain: (size) =>
        measureChecked(size, () => {
            const addOneLater = (/** @type {number} */ value) => Promise.resolve(value + 1);
            let last = Promise.resolve(0);
            for (let i = 0; i < size; i++) last = last.then(addOneLater);
            return last;
        }),

    race: (size) =>
        measureChecked(size, () => {
            const settlers = new Array(2);
            let done = 0;
            const count = (/** @type {number} */ value) => (done += value);
            let last = Promise.resolve(0);
            for (let i = 0; i < size; i++) {
                const first = new Promise((it) => (settlers[0] = it));
                const second = new Promise((it) => (settlers[1] = it));
                last = Promise.race([first, second]).then(count);
                settlers[i % 2](1);
            }
            return last;
        }),

    all: (size) =>
        measureChecked(size, async () => {
            const settlers = new Array(size);
            const promises = new Array(size);
            for (let i = 0; i < size; i++) promises[i] = new Promise((it) => (settlers[i] = it));
            const all = Promise.all(promises);
            for (const settle of settlers) settle(1);
            return (await all).reduce((sum, value) => sum + value);
        }),

    callback: async (size) => {
        let calls = 0;
        const count = (/** @type {number} */ value) => void (calls += value);
        await measureBatches(size, (promises, settlers) => {
            for (let i = 0; i < size; i++) promises[i].then(count);
            settleAll(settlers);
        });
        strictEqual(calls > 0 && calls % STEPS, 0);
    },

    // A promise that nobody waits for needs no call.
    detach: (size) => measureBatches(size, (_, settlers) => settleAll(settlers)),

    // The losers are left pending, where libloop interrupts them.
    any: (size) =>
        measureBatches(size, (promises, settlers) => {
            const any = Promise.any(promises);
            settlers[size >> 1](1);
            return any;
        }),

    all_settled: (size) =>
        measureBatches(size, (promises, settlers) => {
            const all = Promise.allSettled(promises);
            settleAll(settlers);
            return all;
        }),

    // Any number may await one promise. The last to come settles it.
    share: (size) =>
        measureChecked(STEPS, async () => {
            let source = Promise.resolve(0);
            let sharers = 0;
            let done = 0;
            const keepSharing = async () => {
                for (let left = STEPS / size; left > 0; left--, done++) {
                    if (sharers++ === 0) source = new Promise(keepLastSettler);
                    if (sharers === size) settler((sharers = 0));
                    await source;
                }
            };
            await Promise.all(Array.from({ length: size }, keepSharing));
            return done;
        }),

    timeouts: (size) =>
        measureChecked(STEPS, async () => {
            let done = 0;
            const keepTimingOut = async () => {
                for (let left = STEPS / size; left > 0; left--, done++) {
                    await withTimeout(Promise.resolve(1), 10000);
                }
            };
            await Promise.all(Array.from({ length: size }, keepTimingOut));
            return done;
        }),
});
