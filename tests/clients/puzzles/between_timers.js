// Microtasks run between timers that are due together, and a new timer goes after them all.
for (const name of ["a", "b", "c"]) {
    setTimeout((...words) => {
        console.log(...words);
        setTimeout(() => console.log(name, "again"), 0);
        Promise.resolve().then(() => console.log(name, "then"));
        queueMicrotask(() => console.log(name, "microtask"));
    }, 0, name, "timer");
}
