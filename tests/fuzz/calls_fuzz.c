/* Any sequence of calls, from outside a run, from callbacks and from coroutines, with ids that may
 * be stale or of the wrong kind and with memory that may run out, keeps the library's promises:
 *
 *  - no id comes twice, and a cancelled one is stale and silent;
 *  - no callback runs inside a call, and every consumer, task and coroutine is accounted for;
 *  - a buffer is not touched once its result has been delivered;
 *  - a channel between threads loses and repeats no item;
 *  - loop_free returns, and leaves no memory or descriptor.
 */
#include "fuzz.h"

#include <loop/coroutine.h>
#include <loop/net.h>
#include <loop/process.h>
#include <loop/sync.h>
#include <loop/thread.h>
#include <loop/udp.h>

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_STEPS = 400, MOST_IDS = 2 * MOST_STEPS, DESCRIPTORS_SCANNED = 64 };
enum { MOST_PAIRS = 4, MOST_SOCKETS = 12 };
enum sort { PLAIN, FUTURE, STREAM, SYNC, UDP, LISTENER, PROCESS, SORTS };

static struct program {
    struct input input;
    int steps, pairs, sockets;
    loop_sender *sender;
    loop_thread_channel *channel;
    int unreceived; /* the items that were reported as sent, less those reported as received */
    bool in_call, freeing;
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

/* Passes the future to a consumer that frees its buffer, or leaves it for later steps. */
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
    require(!has(&program.cancelled, id) && loop_cancel(loop, id) == -LOOP_EBADID);
    program.cancelled.all[program.cancelled.count++] = id;
}

static void core_step(loop_t *loop) {
    const unsigned choice = below(18);
    if (choice == 0) program.owed += loop_task(loop, on_task, NULL) == 0;
    if (choice == 1) program.owed += loop_microtask(loop, on_task, NULL) == 0;
    if (choice == 2) program.owed += loop_post(program.sender, on_task, NULL) == 0;
    if (choice == 3) keep(PLAIN, loop_after(loop, some_delay(), on_call, NULL));
    if (choice == 4) keep(PLAIN, loop_every(loop, 1 + below(256) * LOOP_SEC, on_call, NULL));
    if (choice == 5) keep(PLAIN, loop_frame(loop, on_call, NULL));
    if (choice == 6) keep(PLAIN, loop_before_wait(loop, on_call, NULL));
    if (choice == 7) keep(PLAIN, loop_after_wait(loop, on_call, NULL));
    if (choice == 8) loop_stop(loop);
    if (choice == 14) keep(PLAIN, (below(2) ? loop_after_turn : loop_on_wake)(loop, on_call, NULL));
    if (choice == 15) keep(PLAIN, loop_around_wait(loop, on_end, on_end, NULL));
    if (choice == 16) loop_wake(program.sender);
    if (choice < 9) return;

    const loop_id id = pick(below(SORTS));
    if (choice == 9) loop_reschedule(loop, id, some_delay());
    if (choice == 10) require(loop_rewatch(loop, id, LOOP_READ) < 0); /* none is a watcher */
    if (choice == 11) loop_keep_alive(loop, id, below(2));
    if (choice == 12 && !has(&program.known[FUTURE], id)) loop_on_end(loop, id, on_end);
    if (choice == 13) cancel(loop, id);
    if (choice == 17) {
        loop_object_info objects[4];
        require(loop_list(loop, objects, COUNT_OF(objects)) >= (loop_deadline(loop, id) >= 0));
        require(loop_is_alive(loop) >= 0);
    }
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
    if (choice == 1) {
        const int64_t result = below(2) ? pick(SYNC) : 1 - (int)below(3);
        keep(FUTURE, loop_settled(loop, loop_owned(loop, result)).id);
    }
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
    limits.close_timeout = some_delay();
    const loop_stream_limit one = (loop_stream_limit)below(6);
    const int64_t value = below(2) ? some_delay() : (int64_t)some_size();
    const unsigned choice = below(4);
    if (choice == 0) loop_stream_set_limits(loop, stream, &limits);
    if (choice == 1) loop_stream_throttle_input(loop, stream, below(2));
    if (choice == 2) loop_stream_batch_writes(loop, stream, below(2));
    if (choice == 3 && loop_stream_set_limit(loop, stream, one, value) == 0) {
        require(loop_stream_get_limit(loop, stream, one) > 0);
    }
}

static void end_loan(void *arg) {
    (void)arg;
    program.owed--;
}

static void read_in_place(loop_t *loop, loop_id stream) {
    const char *data = NULL;
    const int64_t held = loop_peek(loop, stream, &data);
    const size_t size = some_size();
    if (held >= 0) require((loop_consume(loop, stream, size) == 0) == (size <= (size_t)held));
    if (below(2)) keep(FUTURE, loop_wait_input(loop, stream, size).id);
}

static void stream_step(loop_t *loop) {
    const unsigned choice = below(18);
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
    if (choice == 16) read_in_place(loop, stream);
    if (choice == 17) {
        program.owed++;
        loop_write_ref(loop, stream, filler, some_size(), end_loan, NULL);
    }
}

static void on_datagram(loop_t *loop, loop_id socket, const loop_datagram *datagram, int error,
                        void *arg) {
    require(!datagram == (error < 0));
    if (datagram && below(2))
        loop_udp_reply(loop, socket, datagram->data, datagram->size, datagram);
    on_call(loop, arg);
    require(!datagram || memcmp(datagram->data, filler, datagram->size) == 0);
}

/* A socket sends only to itself. */
static void send_datagrams(loop_t *loop, loop_id socket) {
    static loop_datagram datagrams[40];
    char text[LOOP_ADDRESS_SIZE];
    loop_datagram datagram = {.data = filler, .size = some_size()};
    if (loop_udp_unsent(loop, socket) < 0 ||
        loop_local_address(loop, socket, text, sizeof text) < 0)
        return;
    require(loop_address_parse(&datagram.peer, text) == 0);
    const size_t count = below(COUNT_OF(datagrams));
    for (size_t i = 0; i < count; i++) datagrams[i] = datagram;
    require(loop_udp_send_many(loop, socket, datagrams, count) <= (int64_t)count);
}

static void udp_step(loop_t *loop) {
    const unsigned choice = below(9);
    const loop_id socket = choice ? pick(UDP) : 0;
    if (choice == 0 && program.pairs < MOST_PAIRS) {
        program.pairs++;
        keep(UDP, loop_udp_bind(loop, "127.0.0.1:0", NULL));
    }
    if (choice == 1) loop_udp_receive_start(loop, socket, on_datagram, NULL);
    if (choice == 2) loop_udp_receive_stop(loop, socket);
    if (choice == 3) keep(FUTURE, loop_udp_flush(loop, socket).id);
    if (choice == 4) loop_close(loop, socket);
    if (choice == 5) {
        const size_t size = some_size();
        char *buffer = exact_block(size);
        keep_with_buffer(loop, loop_udp_receive(loop, socket, buffer, size, NULL), buffer);
    }
    if (choice == 6) {
        const int fd = loop_udp_disown(loop, socket);
        const loop_id again = fd < 0 ? fd : loop_udp_adopt(loop, fd, NULL);
        if (fd >= 0 && again < 0) close(fd);
        keep(UDP, again);
    }
    if (choice > 6) send_datagrams(loop, socket);
}

/* ---- Listeners, on abstract Unix names ---- */

static const char *some_address(void) {
    static char text[64];
    snprintf(text, sizeof text, "unix:@libloop-fuzz-%d-%u", (int)getpid(), below(2));
    return text;
}

/* Each stream is a step, so that the lists of ids cannot overflow. */
static void on_stream(loop_t *loop, loop_id stream, void *arg) {
    if (program.steps++ < MOST_STEPS) keep(STREAM, stream);
    on_call(loop, arg);
}

static void on_stream_result(loop_t *loop, int64_t stream, void *arg) {
    program.owed--;
    on_stream(loop, stream, arg);
}

static void keep_stream_of(loop_t *loop, loop_future future) {
    if (below(4)) program.owed += loop_then(loop, future, on_stream_result, NULL) == 0;
    keep(FUTURE, future.id);
}

static int64_t on_connection(loop_t *loop, loop_id stream, void *arg) {
    program.owed++;
    on_stream(loop, stream, arg);
    return coroutine(loop, arg);
}

static int configure(int fd, const loop_address *address, void *arg) {
    require(fd > STDERR_FILENO && address->any.sa_family == AF_UNIX && !arg);
    return below(8) ? 0 : -EACCES;
}

static void open_socket(loop_t *loop, const loop_listen_options *listening) {
    const loop_connect_options connecting = {.configure = configure};
    const char *text = some_address();
    loop_address address;
    require(loop_address_parse(&address, text) == 0);
    if (program.sockets++ >= MOST_SOCKETS) return;
    const unsigned choice = below(7);
    if (choice == 0) keep(LISTENER, loop_listen(loop, text, listening));
    if (choice == 1) keep(LISTENER, loop_listen_addresses(loop, &address, 1, listening));
    if (choice == 2) keep(FUTURE, loop_listen_host(loop, text, listening).id);
    if (choice == 3) keep_stream_of(loop, loop_connect_addresses(loop, &address, 1, &connecting));
    if (choice == 4) keep_stream_of(loop, loop_connect_with(loop, text, &connecting));
    if (choice == 5) keep_stream_of(loop, loop_connect(loop, text));
    if (choice != 6) return;

    int fd = -1;
    const int count =
        (below(2) ? loop_listener_share : loop_listener_disown)(loop, pick(LISTENER), &fd, 1);
    const loop_id again = count < 0 ? count : loop_listener_adopt(loop, &fd, 1, listening);
    if (count > 0 && again < 0) close(fd);
    keep(LISTENER, again);
}

static void net_step(loop_t *loop) {
    const unsigned choice = below(10);
    const loop_id listener = choice < 6 ? pick(LISTENER) : 0;
    if (choice == 0) keep_stream_of(loop, loop_accept(loop, listener));
    if (choice == 1) loop_accept_start(loop, listener, on_stream, NULL);
    if (choice == 2) loop_accept_stop(loop, listener);
    if (choice == 3) keep(FUTURE, loop_serve(loop, listener, on_connection, NULL).id);
    if (choice == 4) keep(FUTURE, loop_listener_shutdown(loop, listener, some_delay()).id);
    if (choice == 5) loop_close(loop, listener);
    if (choice == 6) {
        loop_address *found = exact_block(sizeof *found);
        const int family = (int)below(AF_INET6 + 1);
        keep_with_buffer(loop, loop_lookup_family(loop, "localhost", family, found, 1), found);
    }
    if (choice > 6) {
        open_socket(loop,
                    &(loop_listen_options){.most_connections = below(3), .configure = configure});
    }
}

static void count_item(int64_t result, bool sends) {
    if (result == (sends ? 0 : 1)) program.unreceived += sends ? 1 : -1;
}

static void on_sent(loop_t *loop, int64_t result, void *item) {
    count_item(result, true);
    on_result(loop, result, item);
}

static void on_received(loop_t *loop, int64_t result, void *item) {
    count_item(result, false);
    on_result(loop, result, item);
}

static void transfer_item(loop_t *loop, bool sends) {
    if (program.freeing) return; /* loop_then may be refused, and the result then goes unseen */
    int *item = memset(exact_block(sizeof *item), 0, sizeof *item);
    const loop_future future = sends ? loop_thread_channel_send(loop, program.channel, item)
                                     : loop_thread_channel_receive(loop, program.channel, item);
    if (loop_then(loop, future, sends ? on_sent : on_received, item) == 0) {
        program.owed++;
    } else {
        free(item);
    }
    keep(FUTURE, future.id);
}

static void thread_step(loop_t *loop) {
    const unsigned choice = below(32);
    loop_thread_channel *channel = program.channel;
    int item = 0;
    if (choice < 20) transfer_item(loop, choice % 2);
    if (choice / 4 == 5) count_item(loop_thread_channel_try_send(channel, &item), true);
    if (choice / 4 == 6) count_item(loop_thread_channel_try_receive(channel, &item), false);
    if (choice == 28) count_item(loop_thread_channel_send_blocking(channel, &item, 0), true);
    if (choice == 29) count_item(loop_thread_channel_receive_blocking(channel, &item, 0), false);
    if (choice == 30) loop_thread_channel_close(channel);
    if (choice == 31) {
        require(loop_thread_index(loop) == 0 && loop_thread_count(loop) == 1);
        keep(FUTURE, loop_wait_stop(loop).id);
        keep(FUTURE, loop_listen_shared(loop, "127.0.0.1:0", NULL).id);
    }
}

/* ---- Children and terminals ---- */

static void start_child(loop_t *loop) {
    const char *argv[] = {below(4) ? "/bin/true" : "/missing", NULL};
    loop_process_terminal terminal = {0};
    loop_process_options options = {.input.kind = LOOP_STDIO_NULL, .grace = -1};
    options.descriptors = &(loop_process_fd){(int)below(12), STDERR_FILENO};
    options.descriptor_count = below(2);
    options.terminal = below(2) ? &terminal : NULL;
    options.end_group = below(2);
    program.pairs++;
    keep(PROCESS, loop_process_start(loop, argv, &options, NULL));
    if (options.terminal) keep(STREAM, terminal.stream);
}

/* A child is slow to start, so few steps start one. */
static void process_step(loop_t *loop) {
    const unsigned choice = below(16);
    if (choice == 0 && program.pairs < MOST_PAIRS) start_child(loop);
    if (choice == 1) require(loop_process_pid(loop, pick(PROCESS)) != 0);
    if (choice == 2) loop_process_signal_group(loop, pick(PROCESS), SIGKILL);
    if (choice == 3) loop_terminal_set_mode(loop, pick(STREAM), (loop_terminal_mode)below(6));
    if (choice == 4)
        loop_terminal_set_size(loop, pick(STREAM), (loop_window_size){(int)some_size(), 1});
    if (choice > 12) {
        int *status = exact_block(sizeof *status);
        keep_with_buffer(loop, loop_process_wait_status(loop, pick(PROCESS), status), status);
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
    require(is_nested ? result == -LOOP_ERUNNING && loop_free(loop) == -LOOP_ERUNNING
                      : result >= 0 || result == -ENOMEM);
    loop_cancel(loop, patience);
}

static void take_steps(loop_t *loop, unsigned count) {
    static void (*const steps[])(loop_t *) = {run_somehow, core_step,   future_step, future_step,
                                              sync_step,   stream_step, stream_step, udp_step,
                                              net_step,    thread_step, process_step};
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
    program.channel = loop_thread_channel_new(2, sizeof(int));
    require(program.sender && program.channel && loop_on_error(loop, on_error, NULL) == 0);

    take_steps(loop, below(256)); /* what is left of the input is for callbacks within loop_free */
    program.freeing = true;
    require(loop_free(loop) == 0);
    require(program.owed == 0);
    while (loop_thread_channel_try_receive(program.channel, &(int){0}) == 1) program.unreceived--;
    require(program.unreceived == 0);
    loop_thread_channel_free(program.channel);
    require(loop_post(program.sender, on_task, NULL) == -ECANCELED);
    loop_sender_free(program.sender);
    require(count_closed_descriptors() == closed);
    for (size_t i = 0; i < program.buffer_count; i++) free(program.buffers[i]);
}
