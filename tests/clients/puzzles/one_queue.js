// Promises and queueMicrotask share one queue, which runs after the script and before any timer.
setTimeout(() => console.log("timer"));
Promise.resolve().then(() => console.log("then 1")).then(() => console.log("then 2"));
queueMicrotask(() => {
    console.log("microtask 1");
    queueMicrotask(() => console.log("microtask 2"));
});
new Promise(resolve => resolve(console.log("executor"))).finally(() => console.log("finally"));
let depth = 0;
(function dig() {
    if (++depth < 10000) queueMicrotask(dig);
    else console.log("depth", depth);
})();
console.log("script");
