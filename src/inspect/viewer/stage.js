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
 *
 * @typedef {{count: number, chipAt: (place: number) => Chip}} List
 */

/** How many chips a list shows before "+N more". */
const MOST_CHIPS = 8;
const MOST_MINOR_CHIPS = 4;
const DIALOG_PAGE = 100;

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
function keyOf(step) {
    const queue = QUEUES.indexOf(step.type);
    const isEntry = queue >= 0 && (!step.args.id || step.args.kind === "future");
    if (isEntry) return `${step.type} ${step.taken[queue] - 1}`;
    return step.args.id ?? (isCallback(step) ? `step ${step.index}` : "rest");
}

/**
 * A chip that leads nowhere can still have the focus, so that the keyboard reaches every one.
 * @param {Chip} chip
 */
function renderChip({ name, detail, colour, isNew, next }) {
    const parts = [element("span", "name", name), element("span", "detail", detail)];
    const className = isNew ? "chip new" : "chip";
    const chip = next ? linkToStep(next, className, ...parts) : element("div", className, ...parts);
    chip.tabIndex = 0;
    chip.dataset.colour = colour;
    chip.title = `${name} ${detail}`;
    return element("li", "", chip);
}

/** The dialog that shows the whole of a list. */
class ListDialog {
    /** @type {Chip[]} */
    #chips = [];

    constructor() {
        this.dialog = /** @type {HTMLDialogElement} */ (byId("whole"));
        this.filter = /** @type {HTMLInputElement} */ (byId("filter"));
        this.pager = new Pager(byId("whole-list"), byId("whole-pages"), DIALOG_PAGE, renderChip);
        this.filter.addEventListener("input", () => this.#show());
        byId("close").addEventListener("click", () => this.dialog.close());
    }

    /**
     * @param {string} title
     * @param {List} list
     */
    open(title, { count, chipAt }) {
        byId("whole-title").textContent = title;
        this.#chips = Array.from({ length: count }, (_, place) => chipAt(place));
        this.filter.value = "";
        this.#show();
        this.dialog.showModal();
    }

    #show() {
        const matches = matcherFor(this.filter.value);
        this.pager.show(this.#chips.filter(({ name, detail }) => matches(`${name} ${detail}`)));
    }
}

class Stage {
    /** @type {Map<string, HTMLElement>} The chips that are shown, by key. */
    #shown = new Map();

    /** @param {Trace} trace */
    constructor(trace) {
        this.trace = trace;
        this.whole = new ListDialog();
    }

    /**
     * Shows the loop as a step leaves it.
     * @param {Step} step
     * @param {number} motion How many milliseconds the chips take to get there.
     */
    show(step, motion) {
        const before = this.#places(motion);
        const focused = document.activeElement;
        this.#shown.clear();
        this.#showRunning(step);
        this.#showQueue("tasks", step, 0);
        this.#showQueue("microtasks", step, 1);
        this.#showWaiting(step);
        this.#showLate(step);
        this.#tell(step);
        if (!focused?.isConnected) byId("now").focus({ preventScroll: true });
        if (motion > 0) this.#move(before, motion);
    }

    // ---- Lists ----

    /**
     * @param {string} id
     * @param {List} list
     * @param {number} most
     */
    #fill(id, list, most = MOST_CHIPS) {
        const items = Array.from({ length: Math.min(list.count, most) }, (_, place) => {
            const chip = list.chipAt(place);
            const item = renderChip(chip);
            if (!this.#shown.has(chip.key)) this.#shown.set(chip.key, item);
            return item;
        });
        const heading = byId(id).previousElementSibling;
        if (list.count > most) {
            const more = element("button", "more link", `+${numberFormat.format(list.count - most)} more`);
            more.addEventListener("click", () => this.whole.open(heading?.firstChild?.textContent ?? "", list));
            items.push(element("li", "", more));
        }
        byId(id).replaceChildren(...items);
        const counter = heading?.querySelector("b");
        if (counter) counter.textContent = list.count > 0 ? numberFormat.format(list.count) : "";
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
        this.#fill("running", { count: 1, chipAt: () => chip });
        byId("running").classList.toggle("resting", resting);
        for (const phase of byId("phases").querySelectorAll("li")) {
            const types = phase.dataset.types?.split(" ");
            phase.setAttribute("aria-current", String(types?.includes(step.type)));
        }

        const runs = this.trace.callbackOf(step)?.runs ?? [];
        const place = firstIndex(runs, ({ index }) => index >= step.index) + 1;
        byId("runs").hidden = resting || runs.length < 2;
        byId("run-number").textContent = `run ${[place, runs.length].map(numberFormat.format).join(" of ")}`;
    }

    /**
     * An entry has the name of the step in which it runs, if that is in the trace.
     * @param {string} id
     * @param {Step} step
     * @param {number} queue
     */
    #showQueue(id, step, queue) {
        const runs = this.trace.runs[queue];
        const count = step.args.depth[queue];
        const chipAt = (/** @type {number} */ place) => {
            const entry = step.taken[queue] + place;
            const next = runs.at(entry);
            const isNew = place >= count - step.args.queued[queue];
            if (next) return { key: keyOf(next), name: next.name, detail: "", colour: colourOf(next), isNew, next };
            const name = this.trace.settings.stillQueued[queue][entry - runs.length] ?? QUEUES[queue];
            return { key: `${QUEUES[queue]} ${entry}`, name, detail: "still queued", colour: QUEUES[queue], isNew };
        };
        this.#fill(id, { count, chipAt });
    }

    /**
     * @param {Waiter} coroutine
     * @param {Step} step
     */
    #isQueued(coroutine, step) {
        const next = this.trace.callsAround(coroutine, step)[1];
        return next?.type === "task" && next.taken[0] <= step.taken[0] + step.args.depth[0];
    }

    /** @param {Step} step */
    #showWaiting(step) {
        const all = this.trace.waitersAfter(step).filter((waiter) =>
            waiter.id !== step.args.id && !(waiter.group === "coroutines" && this.#isQueued(waiter, step)));
        for (const [group, colour] of Object.entries(GROUPS)) {
            const entries = all.filter((waiter) => waiter.group === group).map((waiter) =>
                ({ waiter, due: this.trace.deadlineOf(waiter, step) ?? Infinity }));
            if (group === "timers") entries.sort((a, b) => a.due - b.due || 0);
            const chipAt = (/** @type {number} */ place) => {
                const { waiter } = entries[place];
                return {
                    key: waiter.id,
                    name: waiter.name,
                    detail: this.#describe(waiter, step),
                    colour,
                    isNew: waiter.from === step.index,
                    next: this.trace.callsAround(waiter, step)[1],
                };
            };
            this.#fill(group, { count: entries.length, chipAt }, group === "coroutines" ? MOST_CHIPS : MOST_MINOR_CHIPS);
        }
    }

    /**
     * @param {Waiter} waiter
     * @param {Step} step
     */
    #describe(waiter, step) {
        const { group, args: { fd, signal } } = waiter;
        if (fd !== undefined) return `fd ${fd}`;
        if (signal) return `signal ${signal}`;
        if (group === "coroutines") return describeCoroutine(this.trace, waiter, step);
        if (group !== "timers" && group !== "frames") {
            const target = this.trace.chainFrom(waiter.id, step).slice(1).at(-1);
            return target ? titleOf(target) : "";
        }

        const due = this.trace.deadlineOf(waiter, step);
        if (due === undefined) return "deadline dropped from the trace";
        if (due === Infinity) {
            const hasExpired = waiter.args.kind === "future" && this.trace.callsAround(waiter, step)[0];
            return hasExpired ? "expired" : "no deadline";
        }
        return due > clockAfter(step) ? `in ${formatDuration(due - clockAfter(step))}` : "due";
    }

    /** @param {Step} step */
    #showLate(step) {
        const stall = this.trace.stallAt(step);
        const end = stall ? clockAfter(stall.last) : 0;
        const late = stall ? this.trace.dueAfter(stall.last, end).filter(({ due }) => due < end) : [];
        const chipAt = (/** @type {number} */ place) => {
            const { id, name, group } = late[place].waiter;
            const outcome = describeLateness(this.trace, /** @type {Stall} */ (stall), late[place]);
            return { key: `late ${id}`, name, colour: GROUPS[group], ...outcome };
        };
        byId("made-late").hidden = !stall;
        this.#fill("late", { count: late.length, chipAt }, MOST_MINOR_CHIPS);
    }

    /** @param {Step} step */
    #tell(step) {
        const reason = tellReason(this.trace, step);
        byId("story").replaceChildren(...tellStory(this.trace, step));
        byId("reason").replaceChildren(...(reason ? [element("b", "", "Why now: "), reason] : []));
        byId("cause").replaceChildren(...tellCause(this.trace, step));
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
            const from = before.get(key) ?? (chip.querySelector(".new") ? source : to);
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
