// What Node's workloads for futures and coroutines share.
import { strictEqual } from "node:assert";

import { measure } from "../../harness/bench.mjs";

export const SPAWNS = 20000;
export const YIELDS = 100000;
export const WAITS = 20000;
export const STEPS = 20000;
export const SLEEPS = 10;

/** Times a round that returns how many operations it did, which must be that many.
 * @param {number} operations
 * @param {() => Promise<number>} round */
export function measureChecked(operations, round) {
    return measure(async () => {
        strictEqual(await round(), operations);
        return operations;
    });
}

/** A channel with room for one item, for one sender and one receiver that take turns. */
export class Channel {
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
export function withTimeout(promise, milliseconds) {
    return new Promise((resolve, reject) => {
        const timer = setTimeout(reject, milliseconds);
        promise.then((value) => {
            clearTimeout(timer);
            resolve(value);
        }, reject);
    });
}

/** The last one's resolver. */
export let settler = (/** @type {number} */ _) => {};
export const keepLastSettler = (/** @type {typeof settler} */ it) => void (settler = it);

/** Times batches of that many pending promises, each of which is awaited before the next.
 * @param {number} size
 * @param {(promises: Promise<number>[], settlers: (typeof settler)[]) => unknown} batch */
export function measureBatches(size, batch) {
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
export function settleAll(settlers) {
    for (let i = 0; i < settlers.length; i++) settlers[i](1);
}
