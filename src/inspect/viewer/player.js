// Starts the page: the summary, the table, and the controls that choose a step.
"use strict";

const MOST_COSTS = 20;
const LONGEST_MOTION = 450;

/** @param {Trace} trace */
function showSummary({ steps, callbacks, duration, stalls, missedFrames }) {
    /** @type {(value: string, words: string, isBad?: boolean) => HTMLElement} */
    const figure = (value, words, isBad = false) => {
        const item = element("li", "", element("b", "", value), ` ${words}`);
        if (isBad) item.dataset.colour = "stall";
        return item;
    };
    /** @type {(count: number, noun: string, isBad?: boolean) => HTMLElement} */
    const tally = (count, noun, isBad) =>
        figure(numberFormat.format(count), plural(count, noun), isBad && count > 0);

    const busy = callbacks.reduce((sum, step) => sum + durationOf(step), 0);
    byId("summary").append(
        figure(formatDuration(duration), "traced"),
        figure(`${Math.round((100 * busy) / (duration || 1))}%`, "in callbacks"),
        tally(steps.filter(({ type }) => type === "wait").length, "turn"),
        tally(callbacks.length, "callback"),
        tally(stalls.length, "stall", true),
        tally(missedFrames.reduce((sum, { count }) => sum + count, 0), "missed frame", true),
    );
}

/** @param {Trace} trace */
function showCosts(trace) {
    const costs = trace.costs();
    const whole = costs.reduce((sum, { total }) => sum + total, 0) || 1;
    const rows = costs.slice(0, MOST_COSTS).map(({ name, calls, total, longest }) => {
        const bar = element("div", "bar");
        bar.style.width = `${(100 * total) / whole}%`;
        const isSlow = durationOf(longest) > trace.settings.stallThreshold;
        const row = element("tr", "",
            element("td", "", linkToStep(element("button", "name", name), longest.index)),
            element("td", "wide", kindOf(longest)),
            element("td", "number", numberFormat.format(calls)),
            element("td", "number wide", formatDuration(total / calls)),
            element("td", isSlow ? "number slow" : "number", formatDuration(durationOf(longest))),
            element("td", "number", formatDuration(total)),
            element("td", "wide", bar));
        row.dataset.colour = colourOf(longest);
        return row;
    });
    byId("costs").querySelector("tbody")?.append(...rows);
}

/** @param {string} text */
function showNotice(text) {
    byId("notice").textContent = text;
    byId("notice").hidden = false;
}

class Player {
    #index = 0;
    /** The request for the next animation frame while it plays, and otherwise 0. */
    #request = 0;

    /** @param {Trace} trace */
    constructor(trace) {
        this.trace = trace;
        this.stage = new Stage(trace);
        const canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
        this.timeline = new Timeline(canvas, trace, (index) => this.goTo(index));
        this.scrubber = /** @type {HTMLInputElement} */ (byId("scrubber"));
        this.scrubber.max = String(trace.steps.length - 1);
        this.speed = /** @type {HTMLSelectElement} */ (byId("speed"));
        byId("next-stall").hidden = trace.stalls.length === 0;
        this.#listen();
        this.#followAddress();
    }

    /** @param {number} index */
    goTo(index) {
        this.#pause();
        this.#show(index, LONGEST_MOTION);
    }

    /** An address that ends in #12 opens at step 12. */
    #followAddress() {
        this.#pause();
        this.#show((parseInt(location.hash.slice(1), 10) || 1) - 1, 0);
    }

    /**
     * @param {number} wanted
     * @param {number} motion
     */
    #show(wanted, motion) {
        const { steps } = this.trace;
        const index = Math.min(Math.max(wanted, 0), steps.length - 1);
        const isStill = matchMedia("(prefers-reduced-motion: reduce)").matches;
        const moves = Math.abs(index - this.#index) === 1 && !isStill;
        this.#index = index;
        this.stage.show(steps[index], moves ? motion : 0);
        this.timeline.show(steps[index]);
        this.scrubber.value = String(index);
        const [place, count] = [index + 1, steps.length].map((each) => numberFormat.format(each));
        const time = formatDuration(steps[index].start).replace(" ", "\u00a0");
        byId("position").textContent = `step ${place} of ${count} · ${time}`;
    }

    // ---- Playing ----

    #play() {
        const last = this.trace.steps.length - 1;
        if (this.#index === last) this.#show(0, 0);
        let owed = 1;
        let before = performance.now();
        const tick = (/** @type {number} */ now) => {
            const speed = Number(this.speed.value);
            // After the tab has been hidden, it goes on from where it was.
            owed += (Math.min(Math.max(now - before, 0), 100) * speed) / 1000;
            before = now;
            const motion = speed > 10 ? 0 : Math.min(700 / speed, LONGEST_MOTION);
            if (owed >= 1) this.#show(this.#index + Math.floor(owed), motion);
            owed %= 1;
            if (this.#index === last) this.#pause();
            else this.#setRequest(requestAnimationFrame(tick));
        };
        this.#setRequest(requestAnimationFrame(tick));
    }

    #pause() {
        cancelAnimationFrame(this.#request);
        this.#setRequest(0);
    }

    /** @param {number} request */
    #setRequest(request) {
        this.#request = request;
        byId("play").setAttribute("aria-pressed", String(request !== 0));
    }

    #goToNextStall() {
        const { stalls } = this.trace;
        const stall = stalls.find(({ first }) => first.index > this.#index) ?? stalls.at(0);
        if (stall) this.goTo(stall.first.index);
    }

    // ---- Input ----

    #listen() {
        /** @type {[button: string, keys: string[], action: (stride: number) => void][]} */
        const commands = [
            ["play", [" "], () => (this.#request ? this.#pause() : this.#play())],
            ["back", ["ArrowLeft"], (stride) => this.goTo(this.#index - stride)],
            ["forward", ["ArrowRight"], (stride) => this.goTo(this.#index + stride)],
            ["first", ["Home"], () => this.goTo(0)],
            ["last", ["End"], () => this.goTo(Infinity)],
            ["next-stall", ["s", "S"], () => this.#goToNextStall()],
            ["zoom-in", ["+", "="], () => this.timeline.zoom(2)],
            ["zoom-out", ["-"], () => this.timeline.zoom(1 / 2)],
            ["fit", ["0"], () => this.timeline.fit()],
        ];
        for (const [button, , action] of commands) {
            byId(button).addEventListener("click", () => action(1));
        }

        document.addEventListener("keydown", (event) => {
            const { key, target, shiftKey, ctrlKey, metaKey, altKey } = event;
            const isTheirs = target === this.speed || (key === " " && target instanceof HTMLButtonElement);
            const command = commands.find(([, keys]) => keys.includes(key));
            if (!command || isTheirs || ctrlKey || metaKey || altKey) return;
            event.preventDefault();
            command[2](shiftKey ? 10 : 1);
        });
        document.addEventListener("click", ({ target, detail }) => {
            if (!(target instanceof Element)) return;
            // After a click with the pointer, Space should play, not press that button again.
            if (detail > 0) target.closest("button")?.blur();
            const link = target.closest("[data-step]");
            if (link instanceof HTMLElement) this.goTo(Number(link.dataset.step));
            if (target.closest("#costs button")) byId("stage").scrollIntoView({ block: "center" });
        });
        this.scrubber.addEventListener("input", () => this.goTo(Number(this.scrubber.value)));
        addEventListener("hashchange", () => this.#followAddress());
    }
}

function start() {
    const trace = new Trace(JSON.parse(byId("trace").textContent ?? ""));
    showSummary(trace);
    if (trace.steps.length === 0) {
        showNotice("The trace is empty: the loop did not run while it was recorded.");
        document.querySelector("main")?.remove();
        return;
    }
    const { dropped } = trace.settings;
    if (dropped > 0) {
        showNotice(`The trace was full, so it dropped ${formatCount(dropped, "earlier event")}. ` +
                   "A larger capacity in loop_trace_options keeps more.");
    }
    showCosts(trace);
    new Player(trace);
}

start();
