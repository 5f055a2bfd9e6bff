/* A program for gdb_test.py. Its coroutines wait in different ways, and then it crashes: in a
 * timer, or with an argument, in a "coroutine" or once the run has "returned". It does not call
 * abort, since gdb cannot unwind musl's functions. */
#include <loop/coroutine.h>
#include <loop/inspect.h>
#include <loop/stream.h>
#include <loop/sync.h>

#include <string.h>
#include <unistd.h>

static loop_id orders;

static int64_t next_order(loop_t *loop, int table) {
    int order = 0;
    return loop_await(loop, loop_channel_receive(loop, orders, &order)) + table;
}

static int64_t waiter(loop_t *loop, void *table) {
    return next_order(loop, *(int *)table) + 1;
}

static int64_t impatient(loop_t *loop, void *event) {
    const loop_future either[] = {loop_event_wait(loop, *(loop_id *)event),
                                  loop_sleep(loop, 3600 * LOOP_SEC)};
    return loop_await(loop, loop_timeout(loop, loop_race(loop, either, 2, NULL), 3600 * LOOP_SEC));
}

static int64_t reader(loop_t *loop, void *stream) {
    char byte = 0;
    return loop_await(loop, loop_read(loop, *(loop_id *)stream, &byte, 1));
}

static int64_t manager(loop_t *loop, void *future) {
    return loop_await(loop, *(loop_future *)future);
}

static int64_t crasher(loop_t *loop, void *arg) {
    __builtin_trap();
}

static void end(loop_t *loop, void *how) {
    if (strcmp(how, "returned") == 0) {
        loop_stop(loop);
        return;
    }
    loop_detach(loop, loop_spawn(loop, crasher, NULL));
    if (strcmp(how, "coroutine") != 0) __builtin_trap();
}

int main(int argc, char **argv) {
    loop_t *loop = loop_new(NULL);
    int ends[2], tables[] = {41, 42};
    if (!loop || pipe(ends) < 0) return 1;

    /* These make the table of labels grow, and fill some pages with small objects. */
    for (int i = 0; i < 100; i++)
        loop_label(loop, loop_after(loop, LOOP_FOREVER, end, NULL), "idle");
    orders = loop_channel_new(loop, 1, sizeof(int));
    loop_id event = loop_event_new(loop), stream = loop_stream_adopt(loop, ends[0]);
    loop_label(loop, orders, "orders");
    loop_label(loop, stream, "supplier");
    loop_label_function(loop, (void (*)(void))manager, "the\nmanager");

    loop_future first = loop_spawn(loop, waiter, &tables[0]);
    loop_label(loop, first.id, "first waiter");
    loop_detach(loop, loop_spawn(loop, waiter, &tables[1]));
    loop_detach(loop, loop_spawn(loop, impatient, &event));
    loop_detach(loop, loop_spawn(loop, reader, &stream));
    loop_detach(loop, loop_spawn(loop, manager, &first));
    loop_after(loop, LOOP_MS, end, argc > 1 ? argv[1] : "");
    loop_run(loop);
    __builtin_trap();
}
