// Each kind of await and resolution takes its own number of steps.
let clock = Promise.resolve();
for (let step = 1; step <= 6; step++) clock = clock.then(() => console.log("step", step));
const say = word => () => console.log(word);
(async () => { await 1; })().then(say("await a value"));
(async () => { await Promise.resolve(); })().then(say("await a promise"));
(async () => { await { then: resolve => resolve() }; })().then(say("await a thenable"));
(async () => Promise.resolve())().then(say("return a promise"));
Promise.all([1, Promise.resolve()]).then(say("all"));
Promise.race([new Promise(() => {}), 1]).then(say("race"));
Promise.any([Promise.reject(), 1]).then(say("any"));
(async () => {
    const sleep = () => new Promise(resolve => setTimeout(resolve));
    async function* count() {
        for (let n = 0; n < 3; n++) yield sleep().then(() => n);
    }
    for await (const n of count()) console.log("generated", n);
})();
