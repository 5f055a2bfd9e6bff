/* Every feature, with each of its system and libc calls failing in turn. */
/* wrap: malloc realloc posix_memalign free mmap mmap64 munmap madvise mprotect */
/* wrap: clock_gettime poll */
/* wrap: pthread_create pthread_join pthread_detach pthread_mutex_init pthread_cond_init */
/* wrap: close fcntl fcntl64 read write writev pipe pipe2 open open64 openat openat64 */
/* wrap: pread pread64 pwrite pwrite64 stat stat64 lstat lstat64 fstat fstat64 fstatat fstatat64 */
/* wrap: ftruncate ftruncate64 fsync faccessat chmod fchmod fchown mkdir rename renameat unlink */
/* wrap: unlinkat readlinkat getcwd realpath fdopendir readdir readdir64 */
/* wrap: socket socketpair bind listen accept4 connect setsockopt getsockopt getsockname */
/* wrap: getpeername if_nametoindex if_indextoname */
/* wrap: recv send sendto recvmsg sendmsg recvmmsg sendmmsg */
/* wrap: getaddrinfo freeaddrinfo getnameinfo waitid waitpid tcgetattr tcsetattr ioctl ttyname_r */
/* wrap: posix_spawn posix_spawnattr_init posix_spawn_file_actions_init */
/* wrap: posix_spawn_file_actions_adddup2 posix_spawn_file_actions_addopen */
/* wrap: posix_spawn_file_actions_addchdir_np kqueue kevent syscall sched_getaffinity */
/* wrap: epoll_create1 epoll_ctl epoll_wait ppoll eventfd timerfd_create */
/* wrap: inotify_init1 inotify_add_watch sendfile sendfile64 */
#include "sweeper.h"

#include <loop/inspect.h>
#include <loop/path_watch.h>
#include <loop/pool.h>
#include <loop/process.h>
#include <loop/terminal.h>
#include <loop/udp.h>
#include <net/if.h>
#include <sys/ioctl.h>

static struct pair pair;
static char text[256];

/* Larger than the writes that are gathered, and than one chunk of a file that is sent. */
static char bulk[70000], copy[sizeof bulk];

static loop_future both(loop_t *loop, loop_future first, loop_future second) {
    return loop_all(loop, (loop_future[]){first, second}, 2, NULL);
}

static void expect_line(loop_t *loop, loop_id stream, const char *line) {
    expect(AWAIT(loop_read_line(loop, stream, text, sizeof text)) == (int64_t)strlen(line));
    expect(!*line || strcmp(text, line) == 0);
}

static void expect_bulk(loop_t *loop, loop_id stream, loop_future sending) {
    memset(copy, 0, sizeof copy);
    AWAIT(both(loop, sending, loop_read_exact(loop, stream, copy, sizeof copy)));
    expect(memcmp(copy, bulk, sizeof bulk) == 0);
}

/* Callbacks tell the scenario through this event, which it then waits for. */
static loop_id news;

static void announce(loop_t *loop, void *arg) {
    loop_event_set(loop, news);
}

static void await_news(loop_t *loop) {
    AWAIT(loop_event_wait(loop, news));
    loop_event_clear(loop, news);
}

/* ---- The core, futures, coroutines and the pool ---- */

static void prepare_pipe(void) {
    pair = open_readable_pipe();
}

static void on_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    if (events & LOOP_ERROR) ok(-ENOMEM);
    loop_cancel(loop, loop_self(loop));
    announce(loop, NULL);
}

static int64_t watchers_and_timers(loop_t *loop, void *arg) {
    news = ok(loop_event_new(loop));
    const loop_id watcher = ok(loop_watch(loop, pair.reader, LOOP_WRITE, on_ready, NULL));
    ok(loop_rewatch(loop, watcher, LOOP_READ));
    await_news(loop);
    const loop_ns start = loop_clock(loop);
    ok(loop_after(loop, 100 * LOOP_US, announce, NULL));
    await_news(loop);
    expect(loop_clock(loop) - start >= 100 * LOOP_US);
    expect(AWAIT(loop_wait_fd(loop, pair.writer, LOOP_WRITE)) & LOOP_WRITE);
    return 0;
}

static int64_t signals_and_posts(loop_t *loop, void *arg) {
    const loop_future caught = loop_wait_signal(loop, SIGUSR1);
    if (caught.id > 0) expect(raise(SIGUSR1) == 0);
    expect(AWAIT(caught) == SIGUSR1);

    const loop_future promise = loop_promise(loop, NULL, NULL);
    loop_sender *sender = loop_sender_new(loop, true);
    ok(sender ? loop_post_settle(sender, promise, 7) : -errno);
    loop_sender_free(sender);
    expect(AWAIT(promise) == 7);
    return 0;
}

static int64_t a_hosted_loop(loop_t *loop, void *arg) {
    const loop_options options = test_options((loop_options){.allocator = sheltered_allocator});
    loop_t *guest = loop_new(&options);
    const int fd = guest ? loop_fd(guest) : -errno;
    int runs = 0;
    if (fd != -ENOTSUP && ok(fd) >= 0) {
        ok(loop_after(guest, 100 * LOOP_US, count_call, &runs));
        while (AWAIT(loop_wait_fd(loop, fd, LOOP_READ)) > 0 && ok(loop_run_once(guest, 0)) > 0) {
        }
        expect(runs == 1);
    }
    ok(loop_free(guest));
    return AWAIT(loop_sleep(loop, 1));
}

static int64_t produce(loop_t *loop, void *channel) {
    const int one = 1;
    return AWAIT(loop_channel_send(loop, *(const loop_id *)channel, &one));
}

static int64_t coroutines_and_channels(loop_t *loop, void *arg) {
    enum { PRODUCERS = 9 };
    static loop_id channel;
    channel = ok(loop_channel_new(loop, 0, sizeof(int)));
    const loop_id group = ok(loop_group_new(loop));
    const loop_id lock = ok(loop_semaphore_new(loop, 1));
    for (int i = 0; i < PRODUCERS; i++) ok(loop_group_spawn(loop, group, produce, &channel));
    int sum = 0;
    for (int i = 0, item = 0; i < PRODUCERS; i++, sum += item) {
        AWAIT(loop_semaphore_acquire(loop, lock));
        AWAIT(loop_timeout(loop, loop_channel_receive(loop, channel, &item), 3600 * LOOP_SEC));
        ok(loop_semaphore_release(loop, lock));
    }
    AWAIT(loop_group_join(loop, group));
    expect(sum == PRODUCERS);
    return 0;
}

static int64_t give_seven(void *arg) {
    return 7;
}

static int64_t jobs(loop_t *loop, void *arg) {
    loop_future futures[3];
    int64_t results[3] = {0};
    for (size_t i = 0; i < 3; i++) futures[i] = loop_job(loop, give_seven, NULL);
    ok(loop_set_pool_size(loop, LOOP_LANE_JOBS, 8));
    AWAIT(loop_all(loop, futures, 3, results));
    expect(results[0] == 7 && results[1] == 7 && results[2] == 7);
    return 0;
}

/* ---- Streams ---- */

static void exchange(loop_t *loop, loop_id writer, loop_id reader) {
    ok(loop_printf(loop, writer, "line %d\n", 1));
    ok(loop_write(loop, writer, bulk, sizeof bulk));
    const loop_future flushed = loop_flush(loop, writer);
    expect_line(loop, reader, "line 1\n");
    expect_bulk(loop, reader, flushed);
    ok(loop_shutdown(loop, writer));
    expect_line(loop, reader, "");
    ok(loop_close(loop, reader));
    AWAIT(loop_close_wait(loop, writer));
}

static int64_t pipes(loop_t *loop, void *arg) {
    loop_id ends[2] = {0};
    ok(loop_pipe(loop, ends));
    exchange(loop, ends[1], ends[0]);
    return 0;
}

static int64_t borrowed_descriptors(loop_t *loop, void *arg) {
    const loop_id reader = ok(loop_stream_borrow(loop, pair.reader));
    const loop_id writer = ok(loop_stream_borrow(loop, pair.writer));
    ok(loop_write(loop, writer, "yz\n", 3));
    AWAIT(loop_flush(loop, writer));
    expect_line(loop, reader, "xyz\n");
    return 0;
}

static void prepare_sockets(void) {
    pair = open_socket_pair();
    put_byte(pair.writer);
}

static size_t collect(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                      void *arg) {
    if (ok(status) > 0) return 0;
    expect(size == 6 && memcmp(data, "pumped", size) == 0);
    announce(loop, NULL);
    return size;
}

static int64_t pumps_and_data_callbacks(loop_t *loop, void *arg) {
    loop_id first[2] = {0}, second[2] = {0};
    news = ok(loop_event_new(loop));
    ok(loop_socket_pair(loop, first));
    ok(loop_pipe(loop, second));
    ok(loop_read_start(loop, second[0], collect, NULL));
    ok(loop_writev(loop, first[0], (struct iovec[]){{"pum", 3}, {"ped", 3}}, 2));
    ok(loop_shutdown(loop, first[0]));
    AWAIT(both(loop, loop_flush(loop, first[0]), loop_pump(loop, first[1], second[1])));
    await_news(loop);
    return 0;
}

static int64_t passing_descriptors(loop_t *loop, void *arg) {
    loop_id ends[2] = {0};
    ok(loop_socket_pair(loop, ends));
    ok(loop_expect_fds(loop, ends[1]));
    ok(loop_write_fd(loop, ends[0], "here\n", 5, pair.reader));
    AWAIT(loop_flush(loop, ends[0]));
    expect_line(loop, ends[1], "here\n");
    const int fd = (int)ok(loop_take_fd(loop, ends[1]));
    const loop_id passed = fd < 0 ? fd : ok(loop_stream_adopt(loop, fd));
    if (fd >= 0 && passed < 0) SHELTERED(close(fd));
    expect(AWAIT(loop_read(loop, passed, text, sizeof text)) == 1);
    return 0;
}

/* ---- Sockets and names ---- */

static void connect_and_exchange(loop_t *loop, loop_id listener) {
    char address[LOOP_ADDRESS_SIZE];
    ok(loop_local_address(loop, listener, address, sizeof address));
    const loop_id client = AWAIT(loop_connect(loop, address));
    const loop_id server = AWAIT(loop_accept(loop, listener));
    ok(loop_peer_address(loop, client, text, sizeof text));
    expect(strcmp(text, address) == 0);
    exchange(loop, client, server);
}

static int64_t tcp(loop_t *loop, void *arg) {
    connect_and_exchange(loop, ok(loop_listen(loop, "127.0.0.1:0", NULL)));
    return 0;
}

static void leave_a_stale_socket(void) {
    const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "socket"};
    const int fd = close_later(socket(AF_UNIX, SOCK_STREAM, 0));
    assert_ok(bind(fd, (const struct sockaddr *)&address, sizeof address));
    close_now(fd);
}

static int64_t unix_sockets(loop_t *loop, void *arg) {
    const loop_listen_options options = {.permissions = 0600};
    connect_and_exchange(loop, ok(loop_listen(loop, "unix:socket", &options)));
    return 0;
}

static int64_t greet(loop_t *loop, loop_id stream, void *arg) {
    ok(loop_write(loop, stream, "hello\n", 6));
    return AWAIT(loop_flush(loop, stream));
}

/* Gives the socket's port on a host that must be looked up. */
static const char *name_of(loop_t *loop, loop_id socket) {
    static char name[LOOP_ADDRESS_SIZE];
    const bool known = ok(loop_local_address(loop, socket, text, sizeof text)) > 0;
    (void)snprintf(name, sizeof name, "mock.test%s", known ? strrchr(text, ':') : ":0");
    return name;
}

static int64_t serving_and_connecting_by_name(loop_t *loop, void *arg) {
    const loop_id listener = ok(loop_listen(loop, "127.0.0.1:0", NULL));
    const loop_future serving = loop_serve(loop, listener, greet, NULL);
    ok(serving.id);
    const loop_id client = AWAIT(loop_connect(loop, name_of(loop, listener)));
    expect_line(loop, client, "hello\n");
    ok(loop_close(loop, client));
    ok(loop_close(loop, listener));
    return AWAIT(serving);
}

static char zoned_address[LOOP_ADDRESS_SIZE];

static void name_an_interface(void) {
    char name[IF_NAMESIZE] = "1";
    if_indextoname(1, name);
    (void)snprintf(zoned_address, sizeof zoned_address, "[fe80::1%%%s]:1", name);
}

static int64_t lookups(loop_t *loop, void *arg) {
    loop_address found[2] = {0};
    expect(AWAIT(loop_lookup(loop, "mock.test:echo", found, 2)) == 1);
    ok(loop_address_format(found, text, sizeof text));
    expect(strcmp(text, "127.0.0.1:7") == 0);
    expect(AWAIT(loop_lookup_name(loop, "127.0.0.1", text, sizeof text)) == 4);
    ok(loop_address_parse(found, "127.0.0.1:echo"));
    ok(loop_address_parse(found, zoned_address));
    ok(loop_address_parse(found, "[fe80::1%1]:1"));
    return 0;
}

static void echo_datagram(loop_t *loop, loop_id socket, const loop_datagram *datagram, int error,
                          void *arg) {
    ok(datagram ? loop_udp_send(loop, socket, datagram->data, datagram->size, &datagram->peer)
                : error);
}

static int64_t udp(loop_t *loop, void *arg) {
    const loop_udp_options options = {.multicast_hops = 2};
    const loop_id server = ok(loop_udp_bind(loop, "127.0.0.1:0", &options));
    ok(loop_udp_receive_start(loop, server, echo_datagram, NULL));
    const loop_id client = AWAIT(loop_udp_connect(loop, name_of(loop, server), NULL));
    ok(loop_udp_send(loop, client, "a", 1, NULL));
    const loop_datagram more[] = {{.data = "b", .size = 1}, {.data = "c", .size = 1}};
    for (int64_t sent = 0; sent < 2 && !verdict.error;) {
        sent += ok(loop_udp_send_many(loop, client, more + sent, (size_t)(2 - sent)));
    }
    AWAIT(loop_udp_flush(loop, client));
    for (int i = 0; i < 3; i++) {
        expect(AWAIT(loop_udp_receive(loop, client, text, sizeof text, NULL)) == 1);
        expect(*text == 'a' + i);
    }
    return ok(loop_close(loop, client));
}

/* ---- Files ---- */

static void prepare_files(void) {
    assert_ok(mkdir("far", 0700));
    put_file("far/file", "old");
    assert_ok(symlink("far/file", "link"));
}

static int64_t files_by_descriptor(loop_t *loop, void *arg) {
    loop_file_info info = {0};
    const int fd = (int)AWAIT(loop_file_open(loop, "link", O_RDWR, 0));
    expect(AWAIT(loop_file_write(loop, fd, "written", 7, 3)) == 7);
    AWAIT(loop_file_truncate(loop, fd, 8));
    AWAIT(loop_file_sync(loop, fd));
    AWAIT(loop_file_stat(loop, fd, &info));
    expect(AWAIT(loop_file_read(loop, fd, text, sizeof text, 0)) == 8);
    expect(info.size == 8 && memcmp(text, "oldwritt", 8) == 0);
    return AWAIT(loop_file_close(loop, fd));
}

static int64_t files_by_path(loop_t *loop, void *arg) {
    char *data = NULL;
    loop_path_entry *entries = NULL;
    loop_file_info info = {0};
    AWAIT(loop_path_replace(loop, "link", "replaced", 8));
    AWAIT(loop_path_mkdir(loop, "near", 0700));
    AWAIT(loop_path_rename(loop, "far/file", "near/file"));
    AWAIT(loop_path_stat(loop, "near/file", &info));
    expect(AWAIT(loop_path_read(loop, "near/file", &data, 100)) == 8 && info.size == 8);
    expect(data && strcmp(data, "replaced") == 0);
    AWAIT(loop_path_unlink(loop, "link"));
    expect(AWAIT(loop_path_list(loop, ".", &entries)) == 2);
    expect(!verdict.error && entries && strcmp(entries[1].name, "near") == 0);
    free(data);
    free(entries);
    return 0;
}

static void prepare_bulk_file(void) {
    write_file("bulk", 0, bulk, sizeof bulk);
    pair.reader = close_later(open("bulk", O_RDONLY));
}

static int64_t sending_a_file(loop_t *loop, void *arg) {
    loop_id ends[2] = {0};
    ok(loop_socket_pair(loop, ends));
    expect_bulk(loop, ends[1], loop_file_send(loop, pair.reader, ends[0], 0, INT64_MAX));
    return 0;
}

static void on_change(loop_t *loop, int change, const char *name, void *wanted) {
    if (ok(change) == *(const int *)wanted) announce(loop, NULL);
}

/* A watch that has missed something without saying so would wait here for ever. */
static int64_t watching_through_a_link(loop_t *loop, void *arg) {
    static int wanted;
    news = ok(loop_event_new(loop));
    ok(loop_path_watch(loop, "link", on_change, &wanted));
    wanted = LOOP_PATH_REMOVED;
    SHELTERED(unlink("far/file"));
    await_news(loop);
    wanted = LOOP_PATH_CREATED;
    SHELTERED(put_file("far/file", ""));
    await_news(loop);
    return 0;
}

static int64_t watching_a_directory(loop_t *loop, void *arg) {
    static int wanted;
    news = ok(loop_event_new(loop));
    ok(loop_path_watch(loop, "far", on_change, &wanted));
    wanted = LOOP_PATH_CREATED;
    SHELTERED(put_file("far/new", ""));
    await_news(loop);
    wanted = LOOP_PATH_CHANGED;
    SHELTERED(put_file("far/new", "text"));
    await_news(loop);
    return 0;
}

/* ---- Processes and terminals ---- */

static const char *const cat[] = {"cat", NULL};

static int64_t running_a_command(loop_t *loop, void *arg) {
    loop_process_io io = {
        .input = "fed", .input_size = 3, .output = {.data = text, .capacity = sizeof text}};
    const loop_process_options options = {.directory = "/",
                                          .environment = (const char *[]){"PATH=/bin", NULL},
                                          .errors.kind = LOOP_STDIO_NULL};
    expect(AWAIT(loop_process_run(loop, cat, &options, &io)) == 0);
    expect(strcmp(text, "fed") == 0);
    return 0;
}

static int64_t signalling_a_child(loop_t *loop, void *arg) {
    const loop_process_options options = {.program = "/bin/cat",
                                          .input.kind = LOOP_STDIO_PIPE,
                                          .output.kind = LOOP_STDIO_PIPE,
                                          .grouping = LOOP_PROCESS_NEW_GROUP};
    loop_id streams[3];
    const loop_id child = ok(loop_process_start(loop, cat, &options, streams));
    ok(loop_write(loop, streams[0], "running\n", 8));
    AWAIT(loop_flush(loop, streams[0]));
    expect_line(loop, streams[1], "running\n");
    ok(loop_process_signal_group(loop, child, SIGKILL));
    expect(AWAIT(loop_process_wait(loop, child)) == LOOP_PROCESS_SIGNALED + SIGKILL);
    return 0;
}

static void prepare_terminal(void) {
    pair.writer = close_later(posix_openpt(O_RDWR | O_NOCTTY));
    assert_ok(grantpt(pair.writer));
    assert_ok(unlockpt(pair.writer));
    pair.reader = close_later(open(ptsname(pair.writer), O_RDWR | O_NOCTTY));
}

static int64_t terminals(loop_t *loop, void *arg) {
    loop_window_size window = {0};
    const loop_id terminal = ok(loop_stream_borrow(loop, pair.reader));
    ok(loop_terminal_set_mode(loop, terminal, LOOP_TERMINAL_RAW));
    ok(loop_terminal_size(loop, terminal, &window));
    const loop_future resized = loop_terminal_wait_resize(loop, terminal, &window);
    SHELTERED(ioctl(pair.writer, TIOCSWINSZ, &(struct winsize){.ws_col = 80}));
    expect(raise(SIGWINCH) == 0);
    AWAIT(resized);
    SHELTERED(put_byte(pair.writer));
    expect(AWAIT(loop_read(loop, terminal, text, sizeof text)) == 1 && window.columns == 80);
    ok(loop_write(loop, terminal, "shown", 5));
    return AWAIT(loop_close_wait(loop, terminal));
}

/* ---- Inspection ---- */

static void ignore_stall(loop_t *loop, const loop_stall *stall, void *arg) {}
static void ignore_hang(const loop_stall *stall, void *arg) {}

static int64_t inspection(loop_t *loop, void *arg) {
    const loop_stall_options stalls = {
        .on_stall = ignore_stall, .watchdog = LOOP_SEC, .on_hang = ignore_hang};
    ok(loop_stall_start(loop, &stalls));
    ok(loop_metrics_start(loop));
    ok(loop_trace_start(loop, &(loop_trace_options){.capacity = 16}));
    ok(loop_label(loop, loop_after(loop, LOOP_FOREVER, never_called, NULL), "waiting"));
    AWAIT(loop_yield(loop));
    expect(ok(loop_dump(loop, pair.writer)) >= 1);
    ok(loop_trace_save(loop, "trace.json"));

    char *json = NULL;
    const int64_t size = AWAIT(loop_path_read(loop, "trace.json", &json, 1 << 20));
    expect(size > 2 && json[0] == '{' && strchr(json + size - 2, '}') && strstr(json, "waiting"));
    free(json);
    return ok(loop_stall_stop(loop));
}

int main(void) {
    struct rng rng = {1};
    for (size_t i = 0; i < sizeof bulk; i++) bulk[i] = (char)rng_next(&rng);

    const struct CMUnitTest tests[] = {
        SWEEP(watchers_and_timers, .prepare = prepare_pipe),
        SWEEP(watchers_and_timers, .prepare = prepare_pipe, .old_kernel = true),
        SWEEP(signals_and_posts, .prepare = NULL),
        SWEEP(a_hosted_loop, .prepare = NULL),
        SWEEP(coroutines_and_channels, .prepare = NULL),
        SWEEP(coroutines_and_channels, .old_kernel = true),
        SWEEP(jobs, .prepare = NULL),
        SWEEP(pipes, .prepare = NULL),
        SWEEP(borrowed_descriptors, .prepare = prepare_pipe),
        SWEEP(borrowed_descriptors, .prepare = prepare_sockets),
        SWEEP(pumps_and_data_callbacks, .prepare = NULL),
        SWEEP(passing_descriptors, .prepare = prepare_pipe),
        SWEEP(tcp, .prepare = NULL),
        SWEEP(unix_sockets, .prepare = leave_a_stale_socket),
        SWEEP(serving_and_connecting_by_name, .prepare = NULL),
        SWEEP(lookups, .prepare = name_an_interface),
        SWEEP(udp, .prepare = NULL),
        SWEEP(files_by_descriptor, .prepare = prepare_files),
        SWEEP(files_by_path, .prepare = prepare_files),
        SWEEP(sending_a_file, .prepare = prepare_bulk_file),
        SWEEP(watching_through_a_link, .prepare = prepare_files),
        SWEEP(watching_a_directory, .prepare = prepare_files),
        SWEEP(running_a_command, .prepare = NULL),
        SWEEP(signalling_a_child, .prepare = NULL),
        SWEEP(signalling_a_child, .old_kernel = true),
        SWEEP(terminals, .prepare = prepare_terminal),
        SWEEP(inspection, .prepare = prepare_pipe),
    };
    const char *only = getenv("LOOP_TEST_ONLY");
    if (only) cmocka_set_test_filter(only);
    return cmocka_run_group_tests(tests, begin_sweeps, end_sweeps);
}
