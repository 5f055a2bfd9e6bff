/* The JavaScript lesson: synchronous code runs first, then microtasks, then tasks, then timers. */
#include <loop.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int64_t result) {
    if (result >= 0) return;
    fprintf(stderr, "ordering: %s\n", loop_strerror(result));
    exit(1);
}

static void say(loop_t *loop, void *text) {
    (void)loop;
    puts(text);
}

static void first_task(loop_t *loop, void *arg) {
    (void)arg;
    check(loop_task(loop, say, "8. a task queued by a task, in the next turn"));
    check(loop_microtask(loop, say, "5. its microtask, before the next task"));
    puts("4. the first task");
}

int main(void) {
    loop_t *loop = loop_new(NULL);
    check(loop ? 0 : -errno);

    puts("1. synchronous code");
    check(loop_after(loop, 0, say, "7. a timer")); /* setTimeout(f, 0) */
    check(loop_task(loop, first_task, NULL));
    check(loop_task(loop, say, "6. the second task"));
    check(loop_microtask(loop, say, "3. a microtask")); /* queueMicrotask(f) */
    puts("2. more synchronous code");

    check(loop_run(loop));
    return loop_free(loop);
}
