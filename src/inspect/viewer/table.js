// The table of callbacks, which can be searched and sorted.
"use strict";

const TABLE_PAGE = 20;

/** @type {Record<string, (callback: Callback) => string | number>} By each column's data-sort. */
const SORT_KEYS = {
    name: ({ name }) => name,
    kind: ({ kind }) => kind,
    calls: ({ runs }) => runs.length,
    mean: ({ runs, total }) => total / runs.length,
    longest: ({ longest }) => durationOf(longest),
    total: ({ total }) => total,
};

class Table {
    #column = "total";
    #descending = true;
    /** @type {Callback[]} Those that the search finds, in order. */
    found = [];

    /** @param {Trace} trace */
    constructor(trace) {
        this.trace = trace;
        this.callbacks = [...trace.byName.values()];
        this.whole = this.callbacks.reduce((sum, { total }) => sum + total, 0) || 1;
        this.search = /** @type {HTMLInputElement} */ (byId("search"));
        this.headings = [...byId("costs").querySelectorAll("th")].filter(({ dataset }) => dataset.sort);
        const render = (/** @type {Callback} */ callback) => this.#row(callback);
        this.pager = new Pager(byId("rows"), byId("table-pages"), TABLE_PAGE, render);

        this.search.addEventListener("input", () => this.#show());
        for (const heading of this.headings) {
            heading.addEventListener("click", () => this.#sortBy(heading.dataset.sort ?? ""));
        }
        this.#show();
    }

    /** @param {string} column Text starts from A, and numbers from the largest. */
    #sortBy(column) {
        const isText = column === "name" || column === "kind";
        this.#descending = column === this.#column ? !this.#descending : !isText;
        this.#column = column;
        this.#show();
    }

    #show() {
        const matches = matcherFor(this.search.value);
        const collator = new Intl.Collator("en", { numeric: true });
        const sign = this.#descending ? -1 : 1;
        this.found = this.callbacks.filter(({ name, kind }) => matches(`${name} ${kind}`));
        this.found.sort((first, second) => {
            const [a, b] = [first, second].map(SORT_KEYS[this.#column]);
            return sign * (typeof a === "string" ? collator.compare(a, String(b)) : a - Number(b));
        });
        this.pager.show(this.found);

        const order = this.#descending ? "descending" : "ascending";
        for (const heading of this.headings) {
            heading.setAttribute("aria-sort", heading.dataset.sort === this.#column ? order : "none");
        }
    }

    /** @param {Callback} callback */
    #row({ name, kind, runs, total, longest }) {
        const bar = element("div", "bar");
        bar.style.width = `${(100 * total) / this.whole}%`;
        const isSlow = durationOf(longest) > this.trace.settings.stallThreshold;
        const row = element("tr", "",
            element("td", "", linkToStep(longest, "name", name)),
            element("td", "wide", kind),
            element("td", "number", numberFormat.format(runs.length)),
            element("td", "number wide", formatDuration(total / runs.length)),
            element("td", isSlow ? "number slow" : "number", formatDuration(durationOf(longest))),
            element("td", "number", formatDuration(total)),
            element("td", "wide", bar));
        row.dataset.colour = colourOf(longest);
        row.title = name;
        return row;
    }
}
