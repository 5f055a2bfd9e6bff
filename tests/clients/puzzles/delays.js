// A delay that is not from 1 to 2^31 - 1 means 1, so those timers run in the order they were set.
setTimeout(() => console.log("late"), 300);
for (const delay of [1, 0, -5, NaN, undefined, "1", 1.9, 2 ** 31, Infinity])
    setTimeout(() => console.log(String(delay)), delay);
for (const call of [setTimeout, setInterval, queueMicrotask]) {
    try {
        call("not a function");
    } catch (error) {
        console.log(error.name);
    }
}
