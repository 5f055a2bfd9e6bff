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
 *     awaitsId?: string, clock?: number, queued: number[], depth: number[], due?: number, period?: number,
 *     fd?: number, signal?: number, inherited?: boolean}} args
 *
 * @typedef {object} TraceFile
 * @property {{dropped: number, framePeriod: number, stallThreshold: number,
 *     stillQueued: string[][]}} otherData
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
 * @property {number} lastWait The index of the latest wait, or -1.
 *
 * @typedef {object} Waiter An object of the loop, from the step that made it until the one that ended it.
 * @property {string} id
 * @property {string} name
 * @property {TraceEvent["args"]} args
 * @property {string} group
 * @property {number} from
 * @property {number} until
 * @property {Step[]} calls
 * @property {{index: number, due: number}[]} moves Each new deadline, with the step that set it.
 *
 * @typedef {{first: Step, last: Step}} Stall
 * @typedef {{name: string, kind: string, runs: Step[], total: number, longest: Step}} Callback
 * @typedef {{waiter: Waiter, due: number}} Deadline
 */

/** The types of step that come from a queue, in the order of `queued`, `depth` and `taken`. */
const QUEUES = ["task", "microtask"];

const TIMEOUT = "an operation with a timeout";
const TIMED_ACTIVITIES = ["sleep", TIMEOUT];
const DESCRIPTOR_KINDS = ["watcher", "signal", "stream", "listener", "UDP socket", "path watch"];

/**
 * Returns the first index whose item passes a test that all later items pass too.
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

/** @param {Step} step */
function isStallHandler({ args }) {
    return args.kind === "stall handler";
}

/** @param {Step} step */
function isLibraryTimer({ type, args }) {
    return type === "timer" && args.kind !== "timer";
}

/**
 * Deadlines are on the loop's clock. That is the trace's own, unless the loop has virtual time.
 * @param {Step} step
 */
function clockBefore(step) {
    return step.args.clock ?? step.start;
}

/** @param {Step} step */
function clockAfter(step) {
    return step.args.clock ?? step.end;
}

/** @param {Step} step */
function kindOf({ type, args: { kind } }) {
    return kind === "future" || kind === "libloop" ? `libloop's ${type}` : kind;
}

/**
 * Returns the list in which an object waits, or "" for one that waits for nothing.
 * @param {TraceEvent["args"]} args
 */
function groupOf({ kind, activity, due, fd, signal }) {
    if (kind === "coroutine" || activity === "a coroutine") return "coroutines";
    if (kind === "job" || activity === "job") return "jobs";
    if (kind === "frame" || activity === "waiting for a frame") return "frames";
    if (kind === "timer" || TIMED_ACTIVITIES.includes(activity ?? "") || due !== undefined) return "timers";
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
    /** @type {Map<string, Callback>} By kind and name. */
    byName = new Map();

    /** @param {TraceFile} file */
    constructor(file) {
        this.settings = file.otherData;
        for (const event of file.traceEvents) {
            if (event.ph === "X") this.#addStep(event);
            else if (event.ph === "b") this.#addWaiter(event);
            else if (event.ph === "n") this.#moveWaiter(event);
            else if (event.ph === "e") this.#endWaiter(event);
        }
        this.callbacks = this.steps.filter(isCallback);
        for (const step of this.callbacks) this.#addRun(step);
        this.#findExpiries();
        this.duration = this.steps.at(-1)?.end ?? 0;
        this.stalls = this.#findStalls();
        this.missedFrames = this.#findMissedFrames();
    }

    /** @param {TraceEvent} event */
    #addStep({ cat: type, name, ts: start, dur, args }) {
        const queue = QUEUES.indexOf(type);
        const taken = this.runs.map((runs, each) => runs.length + Number(each === queue));
        const index = this.steps.length;
        const lastWait = type === "wait" ? index : this.steps.at(-1)?.lastWait ?? -1;
        const step = { index, type, name, start, end: start + dur, args, taken, lastWait };
        this.steps.push(step);
        if (queue >= 0) this.runs[queue].push(step);

        const waiter = this.waiters.get(args.id ?? "");
        if (!waiter) return;
        waiter.calls.push(step);
        // If its beginning was dropped, only its callback says which function it has.
        if (waiter.args.inherited && args.kind !== "then") waiter.name = name;
    }

    /** @param {TraceEvent} event An object's events come before the step in which they happened. */
    #addWaiter({ id, name, args }) {
        const from = args.inherited ? -1 : this.steps.length;
        const group = groupOf(args);
        this.waiters.set(id, { id, name, args, group, from, until: Infinity, calls: [], moves: [] });
    }

    /** @param {TraceEvent} event */
    #moveWaiter({ id, args }) {
        this.waiters.get(id)?.moves.push({ index: this.steps.length, due: args.due ?? Infinity });
    }

    /** @param {TraceEvent} event */
    #endWaiter({ id }) {
        const waiter = this.waiters.get(id);
        if (waiter) waiter.until = this.steps.length;
    }

    /** @param {Step} step */
    #addRun(step) {
        const [name, kind] = [step.name, kindOf(step)];
        const callback = this.callbackOf(step) ?? { name, kind, runs: [], total: 0, longest: step };
        this.byName.set(`${kind} ${name}`, callback);
        callback.runs.push(step);
        callback.total += durationOf(step);
        if (durationOf(step) > durationOf(callback.longest)) callback.longest = step;
    }

    /**
     * A timeout's timer is named after what it interrupts, so only its deadline identifies it.
     * Timeouts that share a deadline expire in the order in which they were made.
     */
    #findExpiries() {
        const nanoseconds = (/** @type {number} */ time) => Math.round(time * 1000);
        /** @type {Map<number, Step[]>} By deadline, and the earliest last. */
        const expiries = new Map();
        for (const step of this.callbacks.filter(isLibraryTimer).reverse()) {
            const due = nanoseconds(clockBefore(step) - (step.args.late ?? 0));
            const subject = this.waiters.get(step.args.id ?? "")?.args;
            const isOwnTimer = subject?.due !== undefined && nanoseconds(subject.due) === due;
            if (isOwnTimer || subject?.inherited) continue;
            if (!expiries.has(due)) expiries.set(due, []);
            expiries.get(due)?.push(step);
        }
        for (const { args, calls, from, until } of this.waiters.values()) {
            if (args.activity !== TIMEOUT || args.due === undefined) continue;
            const steps = expiries.get(nanoseconds(args.due)) ?? [];
            const expiry = steps.at(-1);
            if (expiry && from < expiry.index && expiry.index < until) calls.unshift(...steps.splice(-1));
        }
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
            if (!slow && isStallHandler(step)) continue; // a chain goes on after its report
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

    /** Returns how late each frame began, and how late one is that the trace's end leaves waiting. */
    #frameDelays() {
        const delays = this.callbacks.filter(({ type }) => type === "frame")
            .map(({ start, args }) => ({ start, late: args.late ?? 0 }));
        const last = this.steps.at(-1);
        const overdue = last && this.dueAfter(last, clockAfter(last)).find(({ waiter }) => waiter.group === "frames");
        if (last && overdue) delays.push({ start: last.end, late: clockAfter(last) - overdue.due });
        return delays;
    }

    /** Returns runs of frames that passed while a request was waiting. */
    #findMissedFrames() {
        const period = this.settings.framePeriod;
        /** @type {{start: number, count: number}[]} */
        const missed = [];
        let countedUntil = -Infinity;
        for (const { start, late } of this.#frameDelays()) {
            const due = Math.max(start - late, countedUntil);
            const count = Math.floor((start - due) / period);
            if (count > 0) missed.push({ start: due, count });
            countedUntil = due + (count + 1) * period;
        }
        return missed;
    }

    /** @param {Step} step */
    callbackOf(step) {
        return this.byName.get(`${kindOf(step)} ${step.name}`);
    }

    /**
     * Returns the step that queued or made what this one runs, if that is in the trace.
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
     * Returns the calls of an object that come just before and just after a step.
     * @param {Waiter} waiter
     * @param {Step} step
     * @returns {(Step | undefined)[]}
     */
    callsAround({ calls }, { index }) {
        const next = firstIndex(calls, (call) => call.index > index);
        return [calls[next - 1], calls[next]];
    }

    /**
     * Returns an object's deadline as a step leaves it: Infinity if it has none, or undefined if
     * that has been dropped.
     * @param {Waiter} waiter
     * @param {Step} step
     */
    deadlineOf(waiter, step) {
        const { args, moves } = waiter;
        const move = moves[firstIndex(moves, ({ index }) => index > step.index) - 1];
        if (move) return move.due;
        if (args.kind === "timer") return args.due ?? Infinity;

        // The deadline of any other object never changes, and serves once.
        const [last, next] = this.callsAround(waiter, step);
        if (last?.args.late !== undefined) return Infinity;
        if (args.due !== undefined || !args.inherited) return args.due ?? Infinity;
        return next?.args.late === undefined ? undefined : clockBefore(next) - next.args.late;
    }

    /**
     * Returns the objects that exist as a step leaves the loop.
     * @param {Step} step
     */
    waitersAfter({ index }) {
        const found = [];
        for (const waiter of this.waiters.values()) {
            if (waiter.from > index) break;
            if (waiter.until > index) found.push(waiter);
        }
        return found;
    }

    /**
     * Returns the timers and frames that a step leaves waiting, and that are due by some time.
     * @param {Step} step
     * @param {number} time
     * @returns {Deadline[]} The earliest first.
     */
    dueAfter(step, time) {
        return this.waitersAfter(step)
            .filter(({ group }) => group === "timers" || group === "frames")
            .map((waiter) => ({ waiter, due: this.deadlineOf(waiter, step) ?? Infinity }))
            .filter(({ due }) => due <= time)
            .sort((a, b) => a.due - b.due);
    }

    /**
     * Follows a future to what it waits for in the end, such as a channel behind a timeout.
     * @param {string} id
     * @param {Step} step
     * @returns {Waiter[]} The whole chain. It is empty if the future has settled.
     */
    chainFrom(id, { index }) {
        /** @type {Waiter[]} */
        const chain = [];
        let next = this.waiters.get(id);
        while (next && next.from <= index && next.until > index && !chain.includes(next)) {
            chain.push(next);
            next = next.args.kind === "future" ? this.waiters.get(next.args.awaitsId ?? "") : undefined;
        }
        return chain;
    }
}
