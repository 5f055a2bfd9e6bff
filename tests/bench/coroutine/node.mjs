// The workloads for coroutines on Node, each in the fastest form that it has.
import { main } from "../harness/bench.mjs";
import {
    SPAWNS,
    YIELDS,
    WAITS,
    SLEEPS,
    measureChecked,
    Channel,
    withTimeout,
} from "../future/workloads/promises.mjs";

await main({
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

    timeout: (size) =>
        measureChecked(size, async () => {
            let done = 0;
            while (done < size) done += await withTimeout(Promise.resolve(1), 10000);
            return done;
        }),
});
