// A rejection may get its handler until the microtasks run out. After that it ends the program.
const saved = Promise.reject(new Error("saved"));
queueMicrotask(() => queueMicrotask(() => saved.catch(error => console.log(error.message))));
setTimeout(() => {
    const lost = Promise.reject(new Error("lost"));
    queueMicrotask(() => console.log("microtasks still run"));
    setTimeout(() => lost.catch(() => console.log("too late")));
});
setInterval(() => {}, 1000);
