// Reads the trace's events, and says what each queue held at any step. Times are in microseconds.
"use strict";

/**
 * @typedef {object} TraceEvent
 * @property {string} ph
 * @property {string} cat
 * @property {string} name
 * @property {number} ts
 * @property {number} dur
 * @property {string} id
 * @property {{kind: string, activity?: string, id?: string, late?: number, awaits?: string,
 *     awaitsId?: string, queued: number[], depth: number[], due?: number, period?: number,
 *     fd?: number, signal?: number, inherited?: boolean}} args
 *
 * @typedef {object} TraceFile
 * @property {{dropped: number, framePeriod: number, stallThreshold: number}} otherData
 * @property {TraceEvent[]} traceEvents
 *
 * @typedef {object} Step A callback, a wait, or a time outside the run.
 * @property {number} index
 * @property {string} type
 * @property {string} name
 * @property {number} start
 * @property {number} end
 * @property {TraceEvent["args"]} args
 * @property {number[]} taken How many entries of each queue have begun to run, up to this one.
 * @property {string} phase Of the turn. A microtask, a frame and a hook have that of the step before.
 *
 * @typedef {object} Waiter An object of the loop, from the step that made it until the one that ended it.
 * @property {string} id
 * @property {string} name
 * @property {TraceEvent["args"]} args
 * @property {string} group
 * @property {number} from
 * @property {number} until
 * @property {Step[]} calls
 *
 * @typedef {{first: Step, last: Step}} Stall
 * @typedef {{name: string, kind: string, calls: number, total: number, longest: Step}} Cost
 */

/** The types of step that come from a queue, in the order of `queued`, `depth` and `taken`. */
const QUEUES = ["task", "microtask"];

const DESCRIPTOR_KINDS = ["watcher", "signal", "stream", "listener", "UDP socket", "path watch"];

/** @type {Record<string, string | undefined>} */
const PHASES = {
    outside: "outside",
    wait: "wait",
    task: "task",
    descriptor: "descriptor",
    signal: "descriptor",
    timer: "timer",
};

/**
 * Gives the first index whose item passes a test that all later items pass too.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => boolean} test
 */
function firstIndex(items, test) {
    let low = 0;
    let high = items.length;
    while (low < high) {
        const middle = (low + high) >> 1;
        if (test(items[middle])) high = middle;
        else low = middle + 1;
    }
    return low;
}

/** @param {Step} step */
function durationOf(step) {
    return step.end - step.start;
}

/** @param {Step} step */
function isCallback(step) {
    return step.type !== "wait" && step.type !== "outside";
}

/**
 * Gives the list in which an object waits, or "" for one that waits for nothing.
 * @param {TraceEvent["args"]} args
 */
function groupOf({ kind, activity, due, fd, signal }) {
    if (kind === "coroutine" || activity === "a coroutine") return "coroutines";
    if (kind === "job" || activity === "job") return "jobs";
    if (kind === "frame" || activity === "waiting for a frame") return "frames";
    if (kind === "timer" || activity === "sleep" || due !== undefined) return "timers";
    if (DESCRIPTOR_KINDS.includes(kind) || fd !== undefined || signal) return "descriptors";
    return kind === "future" || kind === "process" ? "others" : "";
}

class Trace {
    /** @type {Step[]} */
    steps = [];
    /** @type {Step[][]} For each queue, its entries in the order in which they ran. */
    runs = [[], []];
    /** @type {Map<string, Waiter>} */
    waiters = new Map();

    /** @param {TraceFile} file */
    constructor(file) {
        this.settings = file.otherData;
        for (const event of file.traceEvents) {
            if (event.ph === "X") this.#addStep(event);
            else if (event.ph === "b") this.#addWaiter(event);
            else if (event.ph === "e") this.#endWaiter(event);
        }
        this.callbacks = this.steps.filter(isCallback);
        this.duration = this.steps.at(-1)?.end ?? 0;
        this.stalls = this.#findStalls();
        this.missedFrames = this.#findMissedFrames();
    }

    /** @param {TraceEvent} event */
    #addStep({ cat: type, name, ts: start, dur, args }) {
        const queue = QUEUES.indexOf(type);
        const taken = this.runs.map((runs, each) => runs.length + Number(each === queue));
        const phase = PHASES[type] ?? this.steps.at(-1)?.phase ?? "outside";
        const index = this.steps.length;
        const step = { index, type, name, start, end: start + dur, args, taken, phase };
        this.steps.push(step);
        if (queue >= 0) this.runs[queue].push(step);

        const waiter = this.waiters.get(args.id ?? "");
        if (!waiter) return;
        waiter.calls.push(step);
        // If its beginning was dropped, only its callback says which function it has.
        if (waiter.args.inherited && args.kind !== "then") waiter.name = name;
    }

    /** @param {TraceEvent} event An object's events come before the step in which they fell. */
    #addWaiter({ id, name, args }) {
        const from = args.inherited ? -1 : this.steps.length;
        const group = groupOf(args);
        this.waiters.set(id, { id, name, args, group, from, until: Infinity, calls: [] });
    }

    /** @param {TraceEvent} event */
    #endWaiter({ id }) {
        const waiter = this.waiters.get(id);
        if (waiter) waiter.until = this.steps.length;
    }

    /** Finds callbacks, and chains of microtasks, that took longer than the threshold. */
    #findStalls() {
        /** @type {Stall[]} */
        const stalls = [];
        /** @type {Stall | undefined} */
        let chain;
        for (const step of this.steps) {
            const slow = isCallback(step) && durationOf(step) > this.settings.stallThreshold;
            if (slow) stalls.push({ first: step, last: step });
            if (slow || step.type !== "microtask") {
                chain = undefined;
                continue;
            }
            chain ??= { first: step, last: step };
            chain.last = step;
            const isLong = step.end - chain.first.start > this.settings.stallThreshold;
            if (isLong && stalls.at(-1) !== chain) stalls.push(chain);
        }
        return stalls;
    }

    /** Gives runs of frames that passed while a request was waiting. */
    #findMissedFrames() {
        const period = this.settings.framePeriod;
        /** @type {{start: number, count: number}[]} */
        const missed = [];
        let countedUntil = -Infinity;
        for (const { type, start, args } of this.callbacks) {
            if (type !== "frame") continue;
            const due = Math.max(start - (args.late ?? 0), countedUntil);
            const count = Math.floor((start - due) / period);
            if (count > 0) missed.push({ start: due, count });
            countedUntil = due + (count + 1) * period;
        }
        return missed;
    }

    /** @returns {Cost[]} the callbacks by name, the costliest first */
    costs() {
        /** @type {Map<string, Cost>} */
        const costs = new Map();
        for (const step of this.callbacks) {
            const { name, args: { kind } } = step;
            const key = `${kind} ${name}`;
            const cost = costs.get(key) ?? { name, kind, calls: 0, total: 0, longest: step };
            costs.set(key, cost);
            cost.calls++;
            cost.total += durationOf(step);
            if (durationOf(step) > durationOf(cost.longest)) cost.longest = step;
        }
        return [...costs.values()].sort((a, b) => b.total - a.total);
    }

    /**
     * Gives the step that queued or made what this one runs, if that is in the trace.
     * @param {Step} step
     * @returns {Step | undefined}
     */
    causeOf(step) {
        const queue = QUEUES.indexOf(step.type);
        if (queue < 0) return this.steps[this.waiters.get(step.args.id ?? "")?.from ?? -1];

        const entry = step.taken[queue] - 1;
        const tail = (/** @type {Step} */ each) => each.taken[queue] + each.args.depth[queue];
        const cause = this.steps[firstIndex(this.steps, (each) => tail(each) > entry)];
        return entry >= tail(cause) - cause.args.queued[queue] ? cause : undefined;
    }

    /** @param {Step} step */
    stallAt({ index }) {
        const stall = this.stalls[firstIndex(this.stalls, ({ last }) => last.index >= index)];
        return stall?.first.index <= index ? stall : undefined;
    }

    /**
     * Gives the calls of an object that come just before and just after a step.
     * @param {Waiter} waiter
     * @param {Step} step
     * @returns {(Step | undefined)[]}
     */
    callsAround({ calls }, { index }) {
        const next = firstIndex(calls, (call) => call.index > index);
        return [calls[next - 1], calls[next]];
    }

    /**
     * Gives when an object is next due. Its next call knows best, since it may be rescheduled.
     * @param {Waiter} waiter
     * @param {Step} step
     */
    deadlineOf(waiter, step) {
        const [last, next] = this.callsAround(waiter, step);
        if (next?.args.late !== undefined) return next.start - next.args.late;
        if (last?.args.late === undefined) return waiter.args.due ?? Infinity;
        return last.start - last.args.late + (waiter.args.period ?? Infinity);
    }
}
