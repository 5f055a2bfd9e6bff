// The workloads for futures and coroutines on Node, each in the fastest form that it has.
import { strictEqual } from "node:assert";

import { main, measure } from "../harness/bench.mjs";

const SPAWNS = 20000;
const YIELDS = 100000;
const WAITS = 20000;
const STEPS = 20000;
const SLEEPS = 10;

/** Times a round that gives how many operations it did, which must be that many.
 * @param {number} operations
 * @param {() => Promise<number>} round */
function measureChecked(operations, round) {
    return measure(async () => {
        strictEqual(await round(), operations);
        return operations;
    });
}

/** A channel with room for one item, for one sender and one receiver that take turns. */
class Channel {
    /** @type {number | undefined} */ #item;
    /** @type {((item: number) => void) | undefined} */ #receiver;

    /** @param {number} item */
    send(item) {
        const receiver = this.#receiver;
        this.#receiver = undefined;
        if (receiver) receiver(item);
        else this.#item = item;
    }

    /** @returns {number | Promise<number>} */
    receive() {
        const item = this.#item;
        this.#item = undefined;
        return item ?? new Promise((resolve) => (this.#receiver = resolve));
    }
}

/** @param {Promise<number>} promise
 * @param {number} milliseconds
 * @returns {Promise<number>} */
function withTimeout(promise, milliseconds) {
    return new Promise((resolve, reject) => {
        const timer = setTimeout(reject, milliseconds);
        promise.then((value) => {
            clearTimeout(timer);
            resolve(value);
        }, reject);
    });
}

/** The last one's resolver. */
let settler = (/** @type {number} */ _) => {};
const keepLastSettler = (/** @type {typeof settler} */ it) => void (settler = it);

/** Times batches of that many pending promises, each of which is awaited before the next.
 * @param {number} size
 * @param {(promises: Promise<number>[], settlers: (typeof settler)[]) => unknown} batch */
function measureBatches(size, batch) {
    const promises = new Array(size);
    const settlers = new Array(size);
    return measureChecked(STEPS, async () => {
        let done = 0;
        for (; done < STEPS; done += size) {
            for (let i = 0; i < size; i++) {
                promises[i] = new Promise(keepLastSettler);
                settlers[i] = settler;
            }
            await batch(promises, settlers);
        }
        return done;
    });
}

/** @param {(typeof settler)[]} settlers */
function settleAll(settlers) {
    for (let i = 0; i < settlers.length; i++) settlers[i](1);
}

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

    // Nothing interrupts an async function, so clean-up is an ordinary call.
    shield: (size) =>
        measureChecked(size, async () => {
            const cleanUp = async () => {
                await null;
                return 1;
            };
            let done = 0;
            while (done < size) done += await cleanUp();
            return done;
        }),

    await_promise: (size) =>
        measureChecked(size, async () => {
            /** @type {((value: number) => void) | undefined} */ let settleOther;
            const keepSettler = (/** @type {typeof settleOther} */ it) => void (settleOther = it);
            const takeTurns = async () => {
                let done = 0;
                for (let i = 0; i < size / 2; i++) {
                    settleOther?.(1);
                    done += await new Promise(keepSettler);
                }
                settleOther?.(1);
                return done;
            };
            const [first, second] = await Promise.all([takeTurns(), takeTurns()]);
            return first + second;
        }),

    yield: (size) =>
        measureChecked(YIELDS, async () => {
            const settled = Promise.resolve();
            let done = 0;
            const keepYielding = async () => {
                for (let left = YIELDS / size; left > 0; left--, done++) await settled;
            };
            await Promise.all(Array.from({ length: size }, keepYielding));
            return done;
        }),

    // An async function runs at once, where a spawned coroutine starts from the queue.
    spawn: (size) =>
        measureChecked(SPAWNS, async () => {
            const giveOne = async () => {
                await null;
                return 1;
            };
            const promises = new Array(size);
            let done = 0;
            while (done < SPAWNS) {
                for (let i = 0; i < size; i++) promises[i] = giveOne();
                for (let i = 0; i < size; i++) done += await promises[i];
            }
            return done;
        }),

    group: (size) =>
        measureChecked(SPAWNS, async () => {
            let done = 0;
            const countOne = async () => {
                await null;
                done++;
            };
            const members = new Array(size);
            while (done < SPAWNS) {
                for (let i = 0; i < size; i++) members[i] = countOne();
                await Promise.all(members);
            }
            return done;
        }),

    // Node has no semaphore. The cheapest fair lock is a promise from each waiter to the next.
    semaphore: (size) =>
        measureChecked(WAITS, async () => {
            let last = Promise.resolve();
            let done = 0;
            const keepLocking = async () => {
                let release = () => {};
                const keepRelease = (/** @type {() => void} */ it) => void (release = it);
                for (let left = WAITS / size; left > 0; left--) {
                    const turn = last;
                    last = new Promise(keepRelease);
                    await turn;
                    done++;
                    release();
                }
            };
            await Promise.all(Array.from({ length: size }, keepLocking));
            return done;
        }),

    // The event is one promise that all await.
    event: (size) =>
        measureChecked(WAITS, async () => {
            let set = () => {};
            const keepSetter = (/** @type {() => void} */ it) => void (set = it);
            let event = new Promise(keepSetter);
            let done = 0;
            const keepListening = async () => {
                for (let left = WAITS / size; left > 0; left--, done++) await event;
            };
            for (let i = 0; i < size; i++) keepListening();
            while (done < WAITS) {
                set();
                event = new Promise(keepSetter);
                await null;
            }
            return done;
        }),

    sleep: (size) =>
        measureChecked(size * SLEEPS, async () => {
            const wakeLater = (/** @type {() => void} */ wake) => void setTimeout(wake, 1);
            let done = 0;
            const keepSleeping = async () => {
                for (let i = 0; i < SLEEPS; i++, done++) await new Promise(wakeLater);
            };
            await Promise.all(Array.from({ length: size }, keepSleeping));
            return done;
        }),

    channel: (size) =>
        measureChecked(size, async () => {
            const there = new Channel();
            const back = new Channel();
            const answer = async () => {
                for (let i = 0; i < size; i++) await back.send((await there.receive()) + 1);
            };
            const answerer = answer();
            let done = 0;
            for (let i = 0; i < size; i++) {
                await there.send(done);
                done = await back.receive();
            }
            await answerer;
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

    timeout: (size) =>
        measureChecked(size, async () => {
            let done = 0;
            while (done < size) done += await withTimeout(Promise.resolve(1), 10000);
            return done;
        }),
});
