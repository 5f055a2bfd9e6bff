/* Records the known traces that the scripts beside it read: `record SCENARIO FILE`. */
#include <loop/coroutine.h>
#include <loop/inspect.h>
#include <loop/pool.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int64_t check(int64_t result) {
    if (result >= 0) return result;
    fprintf(stderr, "record: %s\n", loop_strerror(result));
    exit(1);
}

/* They differ, so that no linker folds them into one. */
static volatile int calls[4];

static void task_b(loop_t *loop, void *arg) {
    calls[0]++;
}

static void micro_a(loop_t *loop, void *arg) {
    calls[1]++;
}

static void draw(loop_t *loop, void *arg) {
    calls[2]++;
}

static void unlabelled(loop_t *loop, void *arg) {
    calls[3]++;
}

static void micro_b(loop_t *loop, void *arg) {
    check(loop_microtask(loop, micro_a, arg));
}

static void task_a(loop_t *loop, void *arg) {
    check(loop_task(loop, task_b, arg));
    check(loop_microtask(loop, micro_b, arg));
    check(loop_microtask(loop, micro_a, arg));
}

static void ring(loop_t *loop, void *pipe_end) {
    check(close(*(int *)pipe_end));
}

static void on_input(loop_t *loop, int fd, unsigned events, void *arg) {
    check(loop_cancel(loop, loop_self(loop)));
    check(close(fd));
}

static int64_t crunch(void *arg) {
    return 0;
}

static int64_t worker(loop_t *loop, void *arg) {
    check(loop_await(loop, loop_sleep(loop, LOOP_SEC)));
    return loop_await(loop, loop_job(loop, crunch, arg));
}

static void done(loop_t *loop, int64_t result, void *arg) {
    check(result);
}

/* One of everything, in an order that virtual time fixes. */
static void known(loop_t *loop) {
    static int ends[2];
    check(pipe(ends));
    check(loop_task(loop, task_a, NULL));
    check(loop_then(loop, loop_spawn(loop, worker, NULL), done, NULL));
    check(loop_after(loop, 2 * LOOP_SEC, ring, &ends[1]));
    check(loop_watch(loop, ends[0], LOOP_READ, on_input, NULL));
    check(loop_frame(loop, draw, NULL));
}

static void hostile(loop_t *loop) {
    static const char *const labels[] = {
        "</script><script>document.title = 'taken'</script><!--",
        "<img src=x onerror=\"document.title = 'taken'\"> &amp; \\\" '",
        "tab\t line\n escape\033 \177 \342\200\250 \360\237\215\265",
        "\377 \300\257 \355\240\200 \364\220\200\200 \342\202",
        "",
    };
    for (size_t i = 0; i < sizeof labels / sizeof *labels; i++) {
        check(loop_label(loop, loop_after(loop, 1, task_b, NULL), labels[i]));
    }
    check(loop_after(loop, 1, unlabelled, NULL));
}

static void block(loop_t *loop, void *arg) {
    for (struct timespec rest = {.tv_nsec = 60 * LOOP_MS}; nanosleep(&rest, &rest) < 0;) continue;
}

static void stalled(loop_t *loop) {
    check(loop_task(loop, block, NULL));
    check(loop_frame(loop, draw, NULL));
}

/* More events than a trace holds by default. */
static void crowded(loop_t *loop) {
    for (int i = 0; i < 12000; i++) {
        check(loop_task(loop, task_a, NULL));
        check(loop_after(loop, i / 4 * LOOP_US, task_a, NULL));
    }
}

static void label_functions(loop_t *loop) {
    check(LOOP_LABEL_FUNCTION(loop, task_a));
    check(LOOP_LABEL_FUNCTION(loop, task_b));
    check(LOOP_LABEL_FUNCTION(loop, micro_a));
    check(LOOP_LABEL_FUNCTION(loop, micro_b));
    check(LOOP_LABEL_FUNCTION(loop, draw));
    check(LOOP_LABEL_FUNCTION(loop, ring));
    check(LOOP_LABEL_FUNCTION(loop, on_input));
    check(LOOP_LABEL_FUNCTION(loop, crunch));
    check(LOOP_LABEL_FUNCTION(loop, worker));
    check(LOOP_LABEL_FUNCTION(loop, done));
    check(LOOP_LABEL_FUNCTION(loop, block));
}

static const struct scenario {
    const char *name;
    void (*set_up)(loop_t *loop);
    size_t capacity;
    bool real_time;
} scenarios[] = {
    {"known", known, 100, false},     {"overflowed", known, 28, false},
    {"hostile", hostile, 100, false}, {"stalled", stalled, 100, true},
    {"crowded", crowded, 0, false},   {"empty", NULL, 100, false},
};

static int record(const struct scenario *scenario, const char *path) {
    loop_t *loop = loop_new(
        &(loop_options){.virtual_time = !scenario->real_time, .frame_period = 10 * LOOP_MS});
    label_functions(loop);
    check(loop_trace_start(loop, &(loop_trace_options){.capacity = scenario->capacity}));
    if (scenario->set_up) {
        scenario->set_up(loop);
        check(loop_run(loop));
    }
    check(loop_trace_save(loop, path));
    return loop_free(loop);
}

int main(int argc, char **argv) {
    for (size_t i = 0; argc == 3 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) return record(&scenarios[i], argv[2]);
    }
    fputs("usage: record SCENARIO FILE\n", stderr);
    return 2;
}
