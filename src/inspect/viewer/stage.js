// The stage: what runs, what is queued and what waits at one step, as chips that move between lists.
"use strict";

/**
 * @typedef {object} Chip
 * @property {string} key The same thing has the same key in every list, which is what moves it.
 * @property {string} name
 * @property {string} detail
 * @property {string} colour
 * @property {boolean} [isNew]
 * @property {Step} [next] The step in which it runs.
 */

const MOST_QUEUED_CHIPS = 7;
const MOST_WAITING_CHIPS = 4;

/** @type {Record<string, string>} The colour of each list of waiters. */
const GROUPS = {
    timers: "timer",
    descriptors: "descriptor",
    jobs: "job",
    coroutines: "coroutine",
    others: "other",
    frames: "frame",
};

/** @param {Step} step */
function colourOf({ type, args }) {
    if (args.kind === "coroutine") return "coroutine";
    if (args.activity === "job") return "job";
    if (type === "signal") return "descriptor";
    return ["task", "microtask", "timer", "descriptor", "frame"].includes(type) ? type : "other";
}

/** @param {Step} step */
function kindOf({ type, args: { kind } }) {
    return kind === "future" || kind === "libloop" ? `libloop's ${type}` : kind;
}

/** @param {Step} step */
function keyOf(step) {
    const queue = QUEUES.indexOf(step.type);
    const isEntry = queue >= 0 && (!step.args.id || step.args.kind === "future");
    if (isEntry) return `${step.type} ${step.taken[queue] - 1}`;
    return step.args.id ?? (isCallback(step) ? `step ${step.index}` : "rest");
}

/**
 * Keeps the least few of many items, without sorting them all.
 * @template {{order: number}} T
 * @param {T[]} least
 * @param {T} item
 */
function keepLeast(least, item) {
    if (least.length === MOST_WAITING_CHIPS && item.order >= least[least.length - 1].order) return;
    least.splice(firstIndex(least, ({ order }) => order > item.order), 0, item);
    least.length = Math.min(least.length, MOST_WAITING_CHIPS);
}

class Stage {
    /** @type {Map<string, HTMLElement>} The chips that are shown, by key. */
    #shown = new Map();

    /** @param {Trace} trace */
    constructor(trace) {
        this.trace = trace;
    }

    /**
     * Shows the loop as a step leaves it.
     * @param {Step} step
     * @param {number} motion How many milliseconds the chips take to get there.
     */
    show(step, motion) {
        const before = this.#places(motion);
        this.#shown.clear();
        this.#showRunning(step);
        this.#showQueue("tasks", step, 0);
        this.#showQueue("microtasks", step, 1);
        this.#showWaiting(step);
        this.#tell(step);
        if (motion > 0) this.#move(before, motion);
    }

    // ---- Lists ----

    /**
     * @param {string} id
     * @param {Chip[]} chips
     * @param {number} count Of all that the list holds.
     */
    #fill(id, chips, count) {
        const items = chips.map(({ key, name, detail, colour, isNew, next }) => {
            const parts = [element("span", "name", name), element("span", "detail", detail)];
            const item = element("li", isNew ? "chip new" : "chip", ...parts);
            item.dataset.colour = colour;
            item.title = `${name} ${detail}`;
            if (!this.#shown.has(key)) this.#shown.set(key, item);
            return next ? linkToStep(item, next.index) : item;
        });
        const rest = count - chips.length;
        if (rest > 0) items.push(element("li", "more", `+${numberFormat.format(rest)} more`));
        byId(id).replaceChildren(...items);
        const counter = byId(id).previousElementSibling?.querySelector("b");
        if (counter) counter.textContent = count > 0 ? numberFormat.format(count) : "";
    }

    /** @param {Step} step */
    #showRunning(step) {
        const duration = formatDuration(durationOf(step));
        const resting = !isCallback(step);
        const rest = step.type === "wait" ? "waiting" : "outside the loop";
        const chip = {
            key: keyOf(step),
            name: resting ? rest : step.name,
            detail: resting ? duration : `${kindOf(step)} · ${duration}`,
            colour: this.trace.stallAt(step) ? "stall" : colourOf(step),
        };
        this.#fill("running", [chip], 1);
        this.#shown.get(chip.key)?.classList.toggle("resting", resting);
        for (const phase of byId("phases").querySelectorAll("li")) {
            phase.setAttribute("aria-current", String(phase.dataset.phase === step.phase));
        }
    }

    /**
     * An entry has the name of the step in which it runs.
     * @param {string} id
     * @param {Step} step
     * @param {number} queue
     */
    #showQueue(id, step, queue) {
        const depth = step.args.depth[queue];
        const chips = Array.from({ length: Math.min(depth, MOST_QUEUED_CHIPS) }, (_, place) => {
            const entry = step.taken[queue] + place;
            const next = this.trace.runs[queue].at(entry);
            return {
                key: next ? keyOf(next) : `${QUEUES[queue]} ${entry}`,
                name: next?.name ?? QUEUES[queue],
                detail: next ? "" : "never ran",
                colour: next ? colourOf(next) : "other",
                isNew: place >= depth - step.args.queued[queue],
                next,
            };
        });
        this.#fill(id, chips, depth);
    }

    /**
     * @param {Waiter} waiter
     * @param {Step} step
     * @param {number} queue
     */
    #isQueued(waiter, step, queue) {
        const next = this.trace.callsAround(waiter, step)[1];
        const tail = step.taken[queue] + step.args.depth[queue];
        return next?.type === QUEUES[queue] && next.taken[queue] <= tail;
    }

    /** @param {Step} step */
    #showWaiting(step) {
        const lists = new Map(Object.keys(GROUPS).map((group) => [
            group,
            { count: 0, least: /** @type {{order: number, waiter: Waiter}[]} */ ([]) },
        ]));
        for (const waiter of this.trace.waiters.values()) {
            const { id, group, from, until } = waiter;
            if (from > step.index) break;
            const list = until > step.index && id !== step.args.id && lists.get(group);
            if (!list || (group === "coroutines" && this.#isQueued(waiter, step, 0))) continue;
            list.count++;
            const order = group === "timers" ? this.trace.deadlineOf(waiter, step) : list.count;
            keepLeast(list.least, { order, waiter });
        }

        for (const [group, { count, least }] of lists) {
            const chips = least.map(({ waiter }) => ({
                key: waiter.id,
                name: waiter.name,
                detail: this.#describe(waiter, step),
                colour: GROUPS[group],
                isNew: waiter.from === step.index,
                next: this.trace.callsAround(waiter, step)[1],
            }));
            this.#fill(group, chips, count);
        }
    }

    /**
     * @param {Waiter} waiter
     * @param {Step} step
     */
    #describe(waiter, step) {
        const { fd, signal } = waiter.args;
        if (fd !== undefined) return `fd ${fd}`;
        if (signal) return `signal ${signal}`;
        const awaits = this.trace.callsAround(waiter, step)[0]?.args.awaits;
        if (awaits !== undefined) return `awaits ${awaits}`;

        const left = this.trace.deadlineOf(waiter, step) - step.end;
        if (left === Infinity) return "";
        return left > 0 ? `in ${formatDuration(left)}` : "due";
    }

    // ---- Words ----

    /** @param {Step} step */
    #tell(step) {
        byId("story").textContent = this.#story(step).join(" ");
        const cause = isCallback(step) ? this.trace.causeOf(step) : undefined;
        if (!cause) {
            byId("cause").replaceChildren();
            return;
        }
        const verb = QUEUES.includes(step.type) ? "Queued" : "Set up";
        const place = cause.type === "wait" ? "from another thread" : "outside the loop";
        const link = element("button", "", isCallback(cause) ? cause.name : place);
        const gap = step.start - cause.end;
        const when = gap < 1 ? "just before" : `${formatDuration(gap)} earlier`;
        const opening = isCallback(cause) ? `${verb} by ` : `${verb} `;
        byId("cause").replaceChildren(opening, linkToStep(link, cause.index), `, ${when}.`);
    }

    /** @param {Step} step */
    #story(step) {
        const { type, args, index } = step;
        const sentences = [];
        if (type === "outside") {
            sentences.push("The program has control, not the loop.");
        } else if (type === "wait") {
            const isBusy = this.trace.steps[index - 1]?.args.depth[0] > 0;
            sentences.push(isBusy ? "Tasks are queued, so the loop only checks for I/O."
                                  : "The loop waits for I/O, a deadline or another thread.");
        } else if (args.kind === "future") {
            sentences.push("An operation ends, and its future settles.");
        } else if (args.kind === "then") {
            sentences.push("It gets its future's result.");
        } else if (args.kind === "coroutine") {
            const awaited = args.awaits === undefined ? "yields" : `awaits ${args.awaits}`;
            sentences.push(`The coroutine runs until it ${args.awaitsId ? awaited : "returns"}.`);
        } else if (args.late !== undefined) {
            sentences.push(`It begins ${formatDuration(args.late)} after it was due.`);
        }

        const queued = QUEUES.flatMap((noun, queue) =>
            args.queued[queue] > 0 ? formatCount(args.queued[queue], noun) : []);
        const verb = type === "wait" ? "It collects" : "It queues";
        if (queued.length > 0) sentences.push(`${verb} ${queued.join(" and ")}.`);

        const stall = this.trace.stallAt(step);
        if (stall) {
            const length = stall.last.index - stall.first.index + 1;
            const who = length > 1 ? `A chain of ${formatCount(length, "microtask")}` : "It";
            const duration = formatDuration(stall.last.end - stall.first.start);
            sentences.push(`${who} stalls the loop: for ${duration}, nothing else can run.`);
        }
        return sentences.length > 0 ? sentences : ["It runs to completion, and queues nothing."];
    }

    // ---- Motion ----

    /** @param {number} motion */
    #places(motion) {
        const chips = motion > 0 ? [...this.#shown] : [];
        return new Map(chips.map(([key, chip]) => [key, chip.getBoundingClientRect()]));
    }

    /**
     * A chip glides from where it was. A new one comes out of the callback that made it.
     * @param {Map<string, DOMRect>} before
     * @param {number} duration
     */
    #move(before, duration) {
        const source = byId("running").getBoundingClientRect();
        for (const [key, to] of this.#places(duration)) {
            const chip = /** @type {HTMLElement} */ (this.#shown.get(key));
            const from = before.get(key) ?? (chip.classList.contains("new") ? source : to);
            const x = from.left - to.left;
            const y = from.top - to.top;
            const scale = before.has(key) ? Math.min(from.width / to.width, 1) : 1;
            const start = {
                transform: `translate(${x}px, ${y}px) scale(${scale})`,
                transformOrigin: "0 0",
                opacity: Number(before.has(key)),
            };
            chip.animate([start, { transformOrigin: "0 0" }], { duration, easing: "ease-in-out" });
        }
    }
}
