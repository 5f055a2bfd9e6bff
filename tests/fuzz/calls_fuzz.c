/* Any sequence of calls, from outside a run, from callbacks and from coroutines, with ids that may
 * be stale or of the wrong kind and with memory that may run out, keeps the library's promises:
 *
 *  - no id comes twice, and a cancelled one is stale and silent;
 *  - no callback runs inside a call, and every consumer, task and coroutine is accounted for;
 *  - a buffer is not touched once its result has been delivered;
 *  - loop_free returns, and leaves no memory or descriptor.
 */
#include "fuzz.h"

#include <loop/coroutine.h>
#include <loop/stream.h>
#include <loop/sync.h>

#include <poll.h>
#include <unistd.h>

enum { MOST_STEPS = 400, MOST_IDS = 2 * MOST_STEPS, MOST_PAIRS = 4, DESCRIPTORS_SCANNED = 64 };
enum sort { PLAIN, FUTURE, STREAM, SYNC, SORTS };

static struct program {
    struct input input;
    int steps, pairs;
    loop_sender *sender;
    bool in_call;
    int owed; /* calls that the library has promised to make */

    struct ids {
        loop_id all[MOST_IDS];
        unsigned count;
    } known[SORTS], cancelled;

    void *buffers[MOST_STEPS]; /* that last until the end */
    size_t buffer_count;
} program;

static const char filler[300 << 10] = "one\ntwo\r\n\r\nthree\n";

static unsigned below(unsigned bound) {
    return take_below(&program.input, bound);
}

static size_t some_size(void) {
    static const size_t sizes[] = {1, 0, 2, 5, 17, 300, 4096, 5000, 70000, sizeof filler};
    return sizes[below(COUNT_OF(sizes))];
}

static loop_ns some_delay(void) {
    static const loop_ns delays[] = {0, 1, 2, LOOP_MS, LOOP_SEC, 40 * LOOP_SEC, INT64_MAX, -1};
    return delays[below(COUNT_OF(delays))];
}

/* ---- Ids ---- */

static bool has(const struct ids *ids, loop_id id) {
    for (unsigned i = 0; i < ids->count; i++)
        if (ids->all[i] == id) return true;
    return false;
}

static void keep(enum sort sort, loop_id id) {
    require(id != 0);
    for (enum sort each = 0; each < SORTS && id > 0; each++)
        require(!has(&program.known[each], id));
    program.known[sort].all[program.known[sort].count++] = id;
}

/* Mostly a recent id of the sort, alive or not. Otherwise one of any sort, or one never given. */
static loop_id pick(enum sort sort) {
    static const loop_id wild[] = {0, -1, -ENOMEM, -ECANCELED, INT64_MAX, INT64_C(0x7abc) << 40};
    const unsigned choice = below(256);
    if (choice >= 248) return wild[choice % COUNT_OF(wild)];
    const struct ids *ids = &program.known[choice >= 224 ? choice % SORTS : sort];
    return ids->count ? ids->all[ids->count - 1 - choice % 12 % ids->count] : 0;
}

static loop_future pick_future(void) {
    return (loop_future){pick(FUTURE)};
}

/* ---- Callbacks ---- */

static void take_steps(loop_t *loop, unsigned count);

static void on_call(loop_t *loop, void *arg) {
    (void)arg;
    require(!program.in_call && loop_current() == loop);
    require(!has(&program.cancelled, loop_self(loop)));
    take_steps(loop, below(4));
}

static void on_task(loop_t *loop, void *arg) {
    program.owed--;
    on_call(loop, arg);
}

static void on_dropped(loop_fn *fn, void *arg) {
    require(fn == on_task && !arg);
    program.owed--;
}

static void on_result(loop_t *loop, int64_t result, void *buffer) {
    (void)result;
    free(buffer);
    on_task(loop, NULL);
}

static loop_future on_link(loop_t *loop, int64_t result, void *arg) {
    on_call(loop, arg);
    return below(2) ? pick_future() : loop_settled(loop, result);
}

static size_t on_data(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                      void *arg) {
    require(status <= 1 && (size > 0 || status < 1) && !has(&program.cancelled, stream));
    char *before = size ? copy_bytes((struct input){(const uint8_t *)data, size}) : NULL;
    on_call(loop, arg);
    require(!before || memcmp(before, data, size) == 0);
    free(before);
    return size - size * below(3) / 2;
}

static void on_error(loop_t *loop, int64_t error, const char *source, void *arg) {
    require(error < 0 && error != -ECANCELED && *source);
    if (!program.in_call) on_call(loop, arg);
}

static void on_end(void *arg) {
    require(!arg);
}

static int64_t coroutine(loop_t *loop, void *arg) {
    int64_t result = 0;
    on_task(loop, arg);
    while (below(4)) {
        result = loop_await(loop, pick_future());
        on_call(loop, arg);
    }
    return result;
}

/* ---- Steps ---- */

/* Gives the future to a consumer that frees its buffer, or leaves it for later steps. */
static void keep_with_buffer(loop_t *loop, loop_future future, void *buffer) {
    if (below(2) && loop_then(loop, future, on_result, buffer) == 0) {
        program.owed++;
    } else {
        program.buffers[program.buffer_count++] = buffer;
    }
    keep(FUTURE, future.id);
}

static void cancel(loop_t *loop, loop_id id) {
    if (loop_cancel(loop, id) < 0) return;
    require(!has(&program.cancelled, id) && loop_cancel(loop, id) == -ENOENT);
    program.cancelled.all[program.cancelled.count++] = id;
}

static void core_step(loop_t *loop) {
    const unsigned choice = below(14);
    if (choice == 0) program.owed += loop_task(loop, on_task, NULL) == 0;
    if (choice == 1) program.owed += loop_microtask(loop, on_task, NULL) == 0;
    if (choice == 2) program.owed += loop_post(program.sender, on_task, NULL) == 0;
    if (choice == 3) keep(PLAIN, loop_after(loop, some_delay(), on_call, NULL));
    if (choice == 4) keep(PLAIN, loop_every(loop, 1 + below(256) * LOOP_SEC, on_call, NULL));
    if (choice == 5) keep(PLAIN, loop_frame(loop, on_call, NULL));
    if (choice == 6) keep(PLAIN, loop_before_wait(loop, on_call, NULL));
    if (choice == 7) keep(PLAIN, loop_after_wait(loop, on_call, NULL));
    if (choice == 8) loop_stop(loop);
    if (choice < 9) return;

    const loop_id id = pick(below(SORTS));
    if (choice == 9) loop_reschedule(loop, id, some_delay());
    if (choice == 10) require(loop_rewatch(loop, id, LOOP_READ) < 0); /* none is a watcher */
    if (choice == 11) loop_keep_alive(loop, id, below(2));
    if (choice == 12 && !has(&program.known[FUTURE], id)) loop_on_end(loop, id, on_end);
    if (choice == 13) cancel(loop, id);
}

static void combine(loop_t *loop) {
    static loop_future (*const combinators[])(loop_t *, const loop_future *, size_t, int64_t *) = {
        loop_all, loop_all_settled, loop_race, loop_any};
    loop_future futures[4];
    const size_t count = below(COUNT_OF(futures) + 1);
    for (size_t i = 0; i < count; i++) futures[i] = pick_future();
    int64_t *results = below(2) ? exact_block(count * sizeof *results) : NULL;
    keep_with_buffer(loop, combinators[below(4)](loop, futures, count, results), results);
}

static void future_step(loop_t *loop) {
    const unsigned choice = below(15);
    if (choice == 0) keep(FUTURE, loop_promise(loop, below(2) ? on_call : NULL, NULL).id);
    if (choice == 1) keep(FUTURE, loop_settled(loop, 1 - (int)below(3)).id);
    if (choice == 2) keep(FUTURE, loop_sleep(loop, some_delay()).id);
    if (choice == 3) keep(FUTURE, loop_yield(loop).id);
    if (choice == 4) keep(FUTURE, loop_wait_frame(loop).id);
    if (choice == 5) combine(loop);
    if (choice == 6) {
        const loop_future spawned = loop_spawn(loop, coroutine, NULL);
        program.owed += spawned.id > 0;
        keep(FUTURE, spawned.id);
    }
    if (choice < 7) return;

    const loop_future future = pick_future();
    if (choice == 7) program.owed += loop_then(loop, future, on_result, NULL) == 0;
    if (choice == 8) keep(FUTURE, loop_chain(loop, future, on_link, NULL).id);
    if (choice == 9) keep(FUTURE, loop_share(loop, future).id);
    if (choice == 10) loop_detach(loop, future);
    if (choice == 11) loop_interrupt(loop, future);
    if (choice == 12) loop_settle(loop, future, 1 - (int)below(3));
    if (choice == 13) loop_post_settle(program.sender, future, 1 - (int)below(3));
    if (choice == 14) {
        const loop_future limited = loop_timeout(loop, future, some_delay());
        if (limited.id != future.id) keep(FUTURE, limited.id);
    }
}

static void sync_step(loop_t *loop) {
    const unsigned choice = below(16);
    if (choice == 0) keep(SYNC, loop_channel_new(loop, below(3), sizeof(int)));
    if (choice == 1) keep(SYNC, loop_semaphore_new(loop, below(3)));
    if (choice == 2) keep(SYNC, loop_event_new(loop));
    if (choice == 3) keep(SYNC, loop_group_new(loop));
    if (choice < 4) return;

    const loop_id id = pick(SYNC);
    int *item = choice < 6 ? memset(exact_block(sizeof *item), 0, sizeof *item) : NULL;
    if (choice == 4) keep_with_buffer(loop, loop_channel_send(loop, id, item), item);
    if (choice == 5) keep_with_buffer(loop, loop_channel_receive(loop, id, item), item);
    if (choice == 6) loop_channel_close(loop, id);
    if (choice == 14) loop_channel_try_send(loop, id, &(int){0});
    if (choice == 15) loop_channel_try_receive(loop, id, &(int){0});
    if (choice == 7) keep(FUTURE, loop_semaphore_acquire(loop, id).id);
    if (choice == 8) loop_semaphore_release(loop, id);
    if (choice == 9) keep(FUTURE, loop_event_wait(loop, id).id);
    if (choice == 10) (below(2) ? loop_event_set : loop_event_clear)(loop, id);
    if (choice == 11) loop_group_add(loop, id, pick_future());
    if (choice == 12) program.owed += loop_group_spawn(loop, id, coroutine, NULL) == 0;
    if (choice == 13) keep(FUTURE, loop_group_join(loop, id).id);
}

static void open_pair(loop_t *loop) {
    loop_id ends[2];
    if (program.pairs == MOST_PAIRS || (below(4) ? loop_socket_pair : loop_pipe)(loop, ends) < 0)
        return;
    program.pairs++;
    keep(STREAM, ends[0]);
    keep(STREAM, ends[1]);
}

static void read_somehow(loop_t *loop, loop_id stream) {
    const unsigned choice = below(4);
    const size_t size = some_size();
    char *buffer = exact_block(size);
    keep_with_buffer(loop,
                     choice == 0   ? loop_read(loop, stream, buffer, size)
                     : choice == 1 ? loop_read_exact(loop, stream, buffer, size)
                     : choice == 2 ? loop_read_line(loop, stream, buffer, size)
                                   : loop_read_until(loop, stream, "\r\n", buffer, size),
                     buffer);
}

static void set_limits(loop_t *loop, loop_id stream) {
    loop_stream_limits limits = {0};
    limits.high_mark = some_size();
    limits.most_unsent = some_size();
    limits.most_unread = some_size();
    limits.idle_timeout = some_delay();
    loop_stream_set_limits(loop, stream, &limits);
}

static void stream_step(loop_t *loop) {
    const unsigned choice = below(16);
    const loop_id stream = choice ? pick(STREAM) : 0;
    if (choice == 0) open_pair(loop);
    if (choice == 1) read_somehow(loop, stream);
    if (choice == 2) loop_read_start(loop, stream, on_data, NULL);
    if (choice == 3) loop_read_pause(loop, stream);
    if (choice == 4) loop_read_resume(loop, stream);
    if (choice == 5) loop_read_stop(loop, stream);
    if (choice == 6) loop_write(loop, stream, filler, some_size());
    if (choice == 7) loop_printf(loop, stream, "%*d\r\n", (int)below(256) * 20, 1);
    if (choice == 8) keep(FUTURE, loop_flush(loop, stream).id);
    if (choice == 9) keep(FUTURE, loop_drain(loop, stream).id);
    if (choice == 10) keep(FUTURE, loop_pump(loop, stream, pick(STREAM)).id);
    if (choice == 11) loop_shutdown(loop, stream);
    if (choice == 12) loop_close(loop, stream);
    if (choice == 13) keep(FUTURE, loop_close_wait(loop, stream).id);
    if (choice == 14) set_limits(loop, stream);
    if (choice == 15) {
        const int fd = loop_stream_disown(loop, stream);
        const loop_id again = fd < 0 ? fd : loop_stream_adopt(loop, fd);
        if (fd >= 0 && again < 0) close(fd);
        keep(STREAM, again);
    }
}

static void change_memory(void) {
    const unsigned choice = below(3);
    allow_allocations();
    if (choice > 0) fail_allocation(1 + below(4), choice == 1 ? FAIL_ONCE : FAIL_FOR_GOOD);
}

static void do_nothing(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
}

/* Without a deadline to jump to, a loop in virtual time would wait in earnest. */
static void run_somehow(loop_t *loop) {
    const loop_ns max_wait = some_delay() % (3600 * LOOP_SEC);
    const loop_id patience = loop_after(loop, max_wait, do_nothing, NULL);
    const bool is_nested = loop_current() == loop;
    program.in_call = is_nested;
    const int result =
        below(4) ? loop_run_once(loop, patience > 0 ? max_wait : 0) : loop_run_for(loop, 0);
    require(is_nested ? result == -EBUSY && loop_free(loop) == -EBUSY
                      : result >= 0 || result == -ENOMEM);
    loop_cancel(loop, patience);
}

static void take_steps(loop_t *loop, unsigned count) {
    static void (*const steps[])(loop_t *) = {run_somehow, core_step,   future_step, future_step,
                                              sync_step,   stream_step, stream_step};
    for (; count > 0 && program.input.size > 0 && program.steps++ < MOST_STEPS; count--) {
        const unsigned choice = below(256);
        program.in_call = true;
        if (choice >= 250) {
            change_memory();
        } else {
            steps[choice % COUNT_OF(steps)](loop);
        }
        program.in_call = false;
    }
}

static int count_closed_descriptors(void) {
    struct pollfd all[DESCRIPTORS_SCANNED];
    int count = 0;
    for (int fd = 0; fd < DESCRIPTORS_SCANNED; fd++) all[fd] = (struct pollfd){.fd = fd};
    while (poll(all, DESCRIPTORS_SCANNED, 0) < 0) require(errno == EINTR);
    for (int fd = 0; fd < DESCRIPTORS_SCANNED; fd++) count += all[fd].revents == POLLNVAL;
    return count;
}

void fuzz(struct input input) {
    const int closed = count_closed_descriptors();
    loop_t *loop = take_loop(&input, (loop_options){.dropped = on_dropped});
    program = (struct program){.input = input, .sender = loop_sender_new(loop, false)};
    require(program.sender && loop_on_error(loop, on_error, NULL) == 0);

    take_steps(loop, below(256)); /* what is left of the input is for callbacks within loop_free */
    require(loop_free(loop) == 0);
    require(program.owed == 0);
    require(loop_post(program.sender, on_task, NULL) == -ECANCELED);
    loop_sender_free(program.sender);
    require(count_closed_descriptors() == closed);
    for (size_t i = 0; i < program.buffer_count; i++) free(program.buffers[i]);
}
