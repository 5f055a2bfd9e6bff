// The words about a step: what it does, why it runs now, and what it leads to.
"use strict";

/** @typedef {string | HTMLElement} Words */

/**
 * Names an object as loop_dump does.
 * @param {Waiter} waiter
 */
function titleOf({ id, name, args: { kind } }) {
    if (kind === "future") return name;
    return name === kind ? `${kind} #${BigInt(id) & 0xffffffffn}` : `${kind} ${name}`;
}

/**
 * For example "awaits channel orders (receiving from a channel)".
 * @param {Waiter[]} chain
 */
function describeAwait(chain) {
    const [target, operation] = [chain[chain.length - 1], chain.at(-2)];
    const how = operation && target.args.kind !== "future" ? ` (${operation.name})` : "";
    return `awaits ${titleOf(target)}${how}`;
}

/**
 * Says what a coroutine is doing while another step runs.
 * @param {Trace} trace
 * @param {Waiter} coroutine
 * @param {Step} step
 */
function describeCoroutine(trace, coroutine, step) {
    const { args } = coroutine;
    const [last, next] = trace.callsAround(coroutine, step);

    // An inherited object is described as it was at the end, which is of no use if it has run since.
    if (!last && args.inherited && (next || !args.awaitsId)) return "what it awaits was dropped from the trace";
    if (!last && !args.awaitsId) return "has not started";
    const chain = trace.chainFrom((last?.args ?? args).awaitsId ?? "", step);
    return chain.length > 0 ? describeAwait(chain) : "ready to resume";
}

/**
 * Says how late a stall has made a timer or a frame.
 * @param {Trace} trace
 * @param {Stall} stall
 * @param {Deadline} deadline
 * @returns {{detail: string, next?: Step}}
 */
function describeLateness(trace, { last }, { waiter, due }) {
    const call = trace.callsAround(waiter, last)[1];
    const move = waiter.moves.find(({ index }) => index > last.index)?.index ?? Infinity;
    if (call?.args.late !== undefined && call.index <= move) {
        return { detail: `${formatDuration(call.args.late)} late`, next: call };
    }
    const overdue = formatDuration(clockAfter(last) - due);
    const next = trace.steps[Math.min(move, waiter.until)];
    if (!next) return { detail: `at least ${overdue} late` };
    return { detail: `${overdue} overdue, then ${move < waiter.until ? "moved" : "cancelled"}`, next };
}

/**
 * @param {Trace} trace
 * @param {Step} step
 * @returns {Words[]}
 */
function tellCoroutineRun(trace, step) {
    const coroutine = trace.waiters.get(step.args.id ?? "");
    if (!coroutine || coroutine.until === step.index) return ["The coroutine runs until it returns."];
    const chain = trace.chainFrom(step.args.awaitsId ?? "", step);
    // A label can change the direction of the text, and that must not reach the words after it.
    const action = element("bdi", "", chain.length > 0 ? describeAwait(chain) : "yields");
    const story = ["The coroutine runs until it ", action];
    const next = trace.callsAround(coroutine, step)[1];
    if (!next) return [...story, ". The trace ends before it resumes."];
    const link = linkToStep(next, "link", `step ${numberFormat.format(next.index + 1)}`);
    return [...story, ". It resumes at ", link, `, ${formatDuration(next.start - step.end)} later.`];
}

/**
 * @param {Trace} trace
 * @param {Step} step
 * @returns {Words[]}
 */
function tellAction(trace, step) {
    const { type, args } = step;
    const opening = type === "callback" ? ["Inspection starts during this callback. "] : [];
    if (args.kind === "coroutine") return [...opening, ...tellCoroutineRun(trace, step)];
    if (type === "outside") return ["The program has control, not the loop."];
    if (type === "wait") {
        return [trace.steps[step.index - 1]?.args.depth[0] > 0
            ? "Tasks are queued, so the loop only checks for I/O."
            : "The loop waits for I/O, a deadline or another thread."];
    }
    if (args.kind === "future") return ["An operation ends, and its future settles."];
    if (args.kind === "then") return ["It receives its future's result."];
    if (args.late !== undefined) return [`It begins ${formatDuration(args.late)} after it was due.`];
    return opening;
}

/**
 * Says what a step does.
 * @param {Trace} trace
 * @param {Step} step
 */
function tellStory(trace, step) {
    const story = tellAction(trace, step);
    const queued = QUEUES.flatMap((noun, queue) =>
        step.args.queued[queue] > 0 ? formatCount(step.args.queued[queue], noun) : []);
    const verb = step.type === "wait" ? "collects" : "queues";
    const entries = queued.join(" and ");
    // The callback that starts the trace cannot be told from those that queued something before it.
    if (entries) story.push(step.type === "callback" ? ` It leaves ${entries} queued.` : ` It ${verb} ${entries}.`);

    const stall = trace.stallAt(step);
    if (stall) {
        const length = stall.last.taken[1] - stall.first.taken[1] + 1;
        const who = length > 1 ? `A chain of ${formatCount(length, "microtask")}` : "It";
        const duration = formatDuration(stall.last.end - stall.first.start);
        story.push(` ${who} stalls the loop: for ${duration}, nothing else can run.`);
    }
    return story.length > 0 ? story : ["It runs to completion, and queues nothing."];
}

/**
 * Says which rule puts a step ahead of whatever else is ready.
 * @param {Trace} trace
 * @param {Step} step
 */
function tellReason(trace, step) {
    const before = trace.steps[step.index - 1];
    const tasks = before?.args.depth[0] ?? 0;
    const now = before && step.type === "wait" ? clockAfter(before) : clockBefore(step);
    const timers = (before ? trace.dueAfter(before, now) : []).filter(({ waiter }) =>
        waiter.group === "timers" && trace.callsAround(waiter, before)[1] !== step).length;

    /** @type {(count: number, noun: string) => string[]} */
    const the = (count, noun) => count ? [`the ${count > 1 ? formatCount(count, noun) : noun}`] : [];
    const [queued, due] = [the(tasks, "queued task"), the(timers, "due timer")];
    const either = [...queued, ...due].join(" and ");
    const later = tasks ? " A task queued since the wait goes after it." : "";

    switch (step.type) {
    case "microtask":
        return either ? `Microtasks go before ${either}.` : "Microtasks run as soon as a callback returns.";
    case "frame":
        return either ? `A due frame goes before ${either}.` : "Its frame is due.";
    case "task":
        if (step.lastWait >= 0 && (trace.causeOf(step)?.index ?? -1) > step.lastWait) {
            return "The turn is over, and the loop follows a chain of tasks briefly before it waits again.";
        }
        return timers ? `Tasks go before ${due}.` : "It is the oldest task, and no microtask is queued.";
    case "descriptor":
    case "signal":
        return (timers ? `I/O goes before ${due}.` : "It is ready, and this turn's tasks have run.") + later;
    case "timer":
        return (timers ? `Timers go by deadline, so it is ahead of ${the(timers, "other due timer")}.`
                       : "It is due, and this turn's tasks and I/O have run.") + later;
    case "hook":
        if (isStallHandler(step)) return "A stall is reported as soon as the callback returns.";
        return "A hook has a fixed place in the turn: around the wait, after a wake-up, or at the end.";
    case "wait":
        return timers ? `A new turn must begin before ${due} can run, and each turn begins with a wait.` : "";
    default:
        return "";
    }
}

/**
 * Says which step queued or set up this one.
 * @param {Trace} trace
 * @param {Step} step
 * @returns {Words[]}
 */
function tellCause(trace, step) {
    if (!isCallback(step) || step.type === "callback" || isStallHandler(step)) return [];
    const isQueued = QUEUES.includes(step.type);
    const cause = trace.causeOf(step);
    if (!cause && !isQueued && !trace.waiters.has(step.args.id ?? "")) {
        return ["The library set it up for its own use."];
    }
    const verb = isQueued ? "Queued" : "Set up";
    const isWhole = trace.settings.dropped === 0;
    if (!cause && isWhole) return [`${verb} before the trace began.`];
    if (!cause) return [`The step that ${isQueued ? "queued it" : "set it up"} was dropped from the trace.`];

    // What the loop already held when the trace began is recorded with the first step.
    const gap = step.start - cause.end;
    const when = gap < 1 ? "just before" : `${formatDuration(gap)} earlier`;
    const ending = cause.index === 0 && isWhole ? ", or before the trace began." : `, ${when}.`;
    if (!isCallback(cause)) {
        const place = cause.type === "wait" ? "from another thread" : "outside the loop";
        return [`${verb} `, linkToStep(cause, "link", place), ending];
    }
    return [`${verb} by `, linkToStep(cause, "link", cause.name), ending];
}
