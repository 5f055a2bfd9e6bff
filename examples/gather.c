/* Three coroutines sleep at once, for 2, 3 and 1 seconds, so the whole takes 3. */
#include <loop/coroutine.h>

#include <stdio.h>

enum { JOBS = 3 };

struct job {
    const char *name;
    int seconds;
};

static int64_t task(loop_t *loop, void *arg) {
    const struct job *job = arg;
    printf("Task %s started\n", job->name);
    int64_t result = loop_await(loop, loop_sleep(loop, job->seconds * LOOP_SEC));
    if (result == 0) printf("Task %s finished after %d seconds\n", job->name, job->seconds);
    return result;
}

static int64_t gather(loop_t *loop, void *arg) {
    struct job *jobs = arg;
    loop_future tasks[JOBS];
    for (int i = 0; i < JOBS; i++) tasks[i] = loop_spawn(loop, task, &jobs[i]);
    return loop_await(loop, loop_all(loop, tasks, JOBS, NULL));
}

int main(void) {
    struct job jobs[JOBS] = {{"A", 2}, {"B", 3}, {"C", 1}};
    int64_t result = loop_main(NULL, gather, jobs);
    if (result < 0) {
        fprintf(stderr, "gather: %s\n", loop_strerror(result));
        return 1;
    }
    puts("All tasks completed!");
    return 0;
}
