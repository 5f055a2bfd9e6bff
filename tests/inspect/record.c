/* Records the known traces that the scripts beside it read: `record SCENARIO FILE`. */
#include <loop/coroutine.h>
#include <loop/inspect.h>
#include <loop/pool.h>
#include <loop/stream.h>
#include <loop/sync.h>

#include <signal.h>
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

/* ---- A server: its idle timeouts keep being pushed back, and then a callback stalls it ---- */

enum { CLIENTS = 5 };

static const char *path;
static loop_id idle_timeouts[CLIENTS];

static void time_out(loop_t *loop, void *arg) {
    abort();
}

static void on_traffic(loop_t *loop, void *arg) {
    for (int i = 0; i < CLIENTS; i++) check(loop_reschedule(loop, idle_timeouts[i], 60 * LOOP_SEC));
}

static void stop(loop_t *loop, void *arg) {
    check(loop_stop(loop));
}

/* What this sets up is due within the stall, however slow the machine is. */
static void load_config(loop_t *loop, void *arg) {
    check(loop_label(loop, loop_after(loop, LOOP_MS, task_b, NULL), "flush"));
    check(loop_label(loop, loop_after(loop, 20 * LOOP_MS, stop, NULL), "report"));
    check(loop_frame(loop, draw, NULL));
    check(loop_task(loop, task_b, NULL));
    block(loop, arg);
}

static void first_traffic(loop_t *loop, void *arg) {
    on_traffic(loop, arg);
    check(loop_label(loop, loop_after(loop, 0, load_config, NULL), "load the config"));
}

/* Each timeout's first deadline passes during the stall. */
static void start_serving(loop_t *loop, void *arg) {
    for (int i = 0; i < CLIENTS; i++) {
        idle_timeouts[i] = loop_after(loop, 30 * LOOP_MS, time_out, NULL);
        check(loop_label(loop, idle_timeouts[i], "idle timeout"));
    }
    check(loop_task(loop, first_traffic, NULL));
}

static void server(loop_t *loop) {
    check(LOOP_LABEL_FUNCTION(loop, start_serving));
    check(LOOP_LABEL_FUNCTION(loop, first_traffic));
    check(loop_task(loop, start_serving, NULL));
}

static void save_and_exit(loop_t *loop, const loop_stall *stall, void *arg) {
    if (strcmp(stall->name, "load the config") != 0) return;
    check(loop_trace_save(loop, path));
    _exit(0);
}

static void saved_at_stall(loop_t *loop) {
    check(loop_stall_start(loop, &(loop_stall_options){.on_stall = save_and_exit}));
    server(loop);
}

/* ---- A pipeline: workers wait on a channel that one producer feeds ---- */

static loop_id orders, refunds;

static int64_t consume(loop_t *loop, void *channel) {
    for (int item = 0;;) {
        const loop_future next = loop_channel_receive(loop, *(loop_id *)channel, &item);
        const int64_t result = loop_await(loop, loop_timeout(loop, next, 3600 * LOOP_SEC));
        if (result < 0) return result;
    }
}

static int64_t read_supplier(loop_t *loop, void *arg) {
    int ends[2];
    char byte = 0;
    check(pipe(ends));
    const loop_id stream = loop_stream_adopt(loop, ends[0]);
    check(loop_label(loop, stream, "supplier"));
    return loop_await(loop, loop_read(loop, stream, &byte, 1));
}

static int64_t produce(loop_t *loop, void *arg) {
    check(loop_await(loop, loop_yield(loop)));
    for (int item = 0; item < 20; item++) {
        check(loop_await(loop, loop_sleep(loop, 10 * LOOP_MS)));
        check(loop_await(loop, loop_channel_send(loop, orders, &item)));
    }
    check(loop_await(loop, loop_channel_send(loop, refunds, &(int){0})));
    check(loop_await(loop, loop_sleep(loop, 10 * LOOP_MS)));
    return loop_stop(loop);
}

static void spawn(loop_t *loop, loop_coroutine_fn *fn, void *arg, const char *name) {
    const loop_future future = loop_spawn(loop, fn, arg);
    check(loop_label(loop, future.id, name));
    check(loop_detach(loop, future));
}

static void pipeline(loop_t *loop) {
    static loop_id complaints;
    check(loop_label(loop, orders = loop_channel_new(loop, 1, sizeof(int)), "orders"));
    check(loop_label(loop, refunds = loop_channel_new(loop, 1, sizeof(int)), "refunds"));
    check(complaints = loop_channel_new(loop, 1, sizeof(int)));
    spawn(loop, consume, &complaints, "manager");
    spawn(loop, consume, &refunds, "cashier");
    spawn(loop, read_supplier, NULL, "buyer");
    for (int i = 0; i < 8; i++) spawn(loop, consume, &orders, "cook");
    spawn(loop, produce, NULL, "producer");
    check(loop_label(loop, loop_every(loop, 70 * LOOP_MS, task_b, NULL), "heartbeat"));
}

/* ---- Others ---- */

/* Each rule of ordering decides one of its steps. */
static void ordered(loop_t *loop) {
    int ends[2];
    check(pipe(ends));
    check(close(ends[1]));
    check(loop_label(loop, loop_after(loop, 0, task_b, NULL), "first"));
    check(loop_label(loop, loop_after(loop, 0, task_b, NULL), "second"));
    check(loop_watch(loop, ends[0], LOOP_READ, on_input, NULL));
    for (int i = 0; i < 4; i++) check(loop_task(loop, task_b, NULL));
    check(loop_microtask(loop, micro_a, NULL));
}

static void clients(loop_t *loop) {
    for (int i = 1; i <= 10000; i++) {
        char name[32];
        snprintf(name, sizeof name, "client %d", i);
        check(loop_label(loop, loop_after(loop, i * LOOP_MS, task_b, NULL), name));
        check(loop_task(loop, i < 10000 ? task_b : micro_a, NULL));
    }
}

static void long_labels(loop_t *loop) {
    static const char name[] =
        "GET /api/v2/customers/8f14e45f/orders?expand=items,shipping&page=17";
    check(loop_label(loop, orders = loop_channel_new(loop, 1, sizeof(int)), name));
    check(loop_label(loop, loop_after(loop, 5 * LOOP_MS, stop, NULL), name));
    spawn(loop, consume, &orders, name);
}

static void idle(loop_t *loop) {
    check(loop_keep_alive(loop, loop_after(loop, LOOP_SEC, task_b, NULL), false));
    check(loop_run_once(loop, 0));
}

static int64_t wait_briefly(loop_t *loop, void *arg) {
    const loop_future next = loop_channel_receive(loop, orders, &(int){0});
    loop_await(loop, loop_timeout(loop, next, LOOP_SEC));
    return 0;
}

static int64_t nap(loop_t *loop, void *arg) {
    return loop_await(loop, loop_sleep(loop, LOOP_SEC));
}

/* Two timeouts and a sleep share a deadline. */
static void tied(loop_t *loop) {
    check(orders = loop_channel_new(loop, 1, sizeof(int)));
    spawn(loop, wait_briefly, NULL, "first");
    spawn(loop, wait_briefly, NULL, "second");
    spawn(loop, nap, NULL, "third");
}

static int64_t yield_twice(loop_t *loop, void *arg) {
    check(loop_await(loop, loop_yield(loop)));
    return loop_await(loop, loop_yield(loop));
}

static void started_late(loop_t *loop) {
    spawn(loop, yield_twice, NULL, "busy");
    spawn(loop, nap, NULL, "idle");
    check(loop_run_once(loop, 0));
    check(loop_trace_start(loop, NULL));
}

static void cancel_all_and_save(loop_t *loop, void *arg) {
    for (int i = 0; i < CLIENTS; i++) check(loop_cancel(loop, idle_timeouts[i]));
    check(loop_trace_save(loop, path));
    _exit(0);
}

/* The ends of the timers push every step out of the ring. */
static void no_steps(loop_t *loop) {
    for (int i = 0; i < CLIENTS; i++) check(idle_timeouts[i] = loop_after(loop, 1, time_out, NULL));
    check(loop_task(loop, cancel_all_and_save, NULL));
}

static void react(loop_t *loop, const loop_stall *stall, void *arg) {
    check(loop_stall_stop(loop));
    check(loop_microtask(loop, micro_a, NULL));
    check(loop_after(loop, 0, draw, NULL));
}

static void block_with_reports(loop_t *loop, void *arg) {
    check(loop_stall_start(loop, &(loop_stall_options){.on_stall = react}));
    block(loop, arg);
}

static void handled_stall(loop_t *loop) {
    check(LOOP_LABEL_FUNCTION(loop, react));
    check(loop_task(loop, block_with_reports, NULL));
}

static void signalled(loop_t *loop) {
    check(loop_then(loop, loop_wait_signal(loop, SIGUSR1), done, NULL));
    check(raise(SIGUSR1));
}

static void reversing_label(loop_t *loop) {
    check(orders = loop_channel_new(loop, 1, sizeof(int)));
    check(loop_label(loop, orders, "\342\200\256orders")); /* a right-to-left override */
    spawn(loop, wait_briefly, NULL, "cook");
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
    {"known", known, 100, false},
    {"overflowed", known, 28, false},
    {"hostile", hostile, 100, false},
    {"stalled", stalled, 100, true},
    {"crowded", crowded, 0, false},
    {"empty", NULL, 100, false},
    {"server", server, 200, true},
    {"saved_at_stall", saved_at_stall, 200, true},
    {"pipeline", pipeline, 1000, false},
    {"pipeline_overflowed", pipeline, 60, false},
    {"ordered", ordered, 100, false},
    {"clients", clients, 0, false},
    {"long_labels", long_labels, 100, false},
    {"idle", idle, 100, false},
    {"tied", tied, 100, false},
    {"started_late", started_late, 100, false},
    {"no_steps", no_steps, CLIENTS, false},
    {"handled_stall", handled_stall, 100, true},
    {"signalled", signalled, 100, true},
    {"reversing_label", reversing_label, 100, false},
};

static int record(const struct scenario *scenario) {
    loop_free(loop_new(NULL)); /* only a process's first loop has small ids */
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
    path = argv[argc - 1];
    for (size_t i = 0; argc == 3 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) return record(&scenarios[i]);
    }
    fputs("usage: record SCENARIO FILE\n", stderr);
    return 2;
}
