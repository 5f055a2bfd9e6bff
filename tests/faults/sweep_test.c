/* Every feature, with each of its system and libc calls failing in turn. */
/* wrap: malloc realloc posix_memalign free mmap mmap64 munmap madvise mprotect */
/* wrap: clock_gettime poll */
/* wrap: pthread_create pthread_join pthread_detach pthread_mutex_init pthread_cond_init */
/* wrap: close fcntl fcntl64 read write writev pipe pipe2 open open64 openat openat64 */
/* wrap: pread pread64 pwrite pwrite64 stat stat64 lstat lstat64 fstat fstat64 fstatat fstatat64 */
/* wrap: ftruncate ftruncate64 fsync chmod fchmod fchown mkdir rename renameat unlink */
/* wrap: unlinkat readlinkat getcwd realpath fdopendir readdir readdir64 */
/* wrap: chown futimens utimensat linkat symlink rmdir mkostemp mkostemp64 mkdtemp fdatasync */
/* wrap: listxattr copy_file_range setgroups */
/* wrap: socket socketpair bind listen accept4 connect setsockopt getsockopt getsockname */
/* wrap: getpeername if_nametoindex if_indextoname */
/* wrap: recv send sendto recvmsg sendmsg recvmmsg sendmmsg */
/* wrap: getaddrinfo freeaddrinfo getnameinfo waitid waitpid tcgetattr tcsetattr ioctl ttyname_r */
/* wrap: posix_spawn posix_spawnattr_init posix_spawn_file_actions_init */
/* wrap: posix_spawn_file_actions_adddup2 posix_openpt grantpt dup2 setsid setpgid chdir */
/* wrap: posix_spawn_file_actions_addchdir_np kqueue kevent syscall sched_getaffinity */
/* wrap: epoll_create1 epoll_ctl epoll_wait ppoll eventfd timerfd_create */
/* wrap: inotify_init1 inotify_add_watch sendfile sendfile64 splice */
#include "support/faults/sweeper.h"
#include "support/framing.h"
#include "support/jobs.h"

#include <loop/inspect.h>
#include <loop/path_watch.h>
#include <loop/pool.h>
#include <loop/process.h>
#include <loop/terminal.h>
#include <loop/thread.h>
#include <loop/udp.h>
#include <net/if.h>
#include <netdb.h>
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
static loop_id event;

static void announce(loop_t *loop, void *arg) {
    loop_event_set(loop, event);
}

static void await_news(loop_t *loop) {
    AWAIT(loop_event_wait(loop, event));
    loop_event_clear(loop, event);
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
    event = ok(loop_event_new(loop));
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
    event = ok(loop_event_new(loop));
    ok(loop_on_wake(loop, announce, NULL));
    ok(loop_after_turn(loop, do_nothing, NULL));
    static int sides;
    ok(loop_around_wait(loop, count_release, count_release, &sides));
    if (sender) ok(loop_wake(sender));
    loop_sender_free(sender);
    expect(AWAIT(promise) == 7);
    await_news(loop);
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

static int64_t jobs(loop_t *loop, void *arg) {
    loop_future futures[3];
    int64_t results[3] = {0};
    for (size_t i = 0; i < 3; i++) futures[i] = loop_job(loop, give_arg, as_arg(7));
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
    event = ok(loop_event_new(loop));
    ok(loop_socket_pair(loop, first));
    ok(loop_pipe(loop, second));
    ok(loop_stream_set_limit(loop, first[1], LOOP_LIMIT_IDLE_TIMEOUT, 60 * LOOP_SEC));
    ok(loop_stream_get_limit(loop, first[1], LOOP_LIMIT_IDLE_TIMEOUT));
    ok(loop_stream_throttle_input(loop, first[1], true));
    ok(loop_stream_batch_writes(loop, second[1], true));
    ok(loop_read_start(loop, second[0], collect, NULL));
    ok(loop_writev(loop, first[0], (struct iovec[]){{"pum", 3}, {"ped", 3}}, 2));
    ok(loop_shutdown(loop, first[0]));
    AWAIT(both(loop, loop_flush(loop, first[0]), loop_pump(loop, first[1], second[1])));
    await_news(loop);
    return 0;
}

static int loans;

static void end_loan(void *arg) {
    loans--;
}

static int64_t relaying_in_bulk(loop_t *loop, void *arg) {
    loop_id first[2] = {0}, second[2] = {0};
    expect(loans == 0);
    ok(loop_pipe(loop, first));
    ok(loop_pipe(loop, second));
    loans++;
    ok(loop_write_ref(loop, first[1], bulk, sizeof bulk, end_loan, NULL));
    ok(loop_shutdown(loop, first[1]));
    const loop_future flushed = loop_flush(loop, first[1]);
    expect_bulk(loop, second[0], both(loop, flushed, loop_pump(loop, first[0], second[1])));
    return 0;
}

static int64_t reading_in_place(loop_t *loop, void *arg) {
    loop_id ends[2] = {0};
    const char *data = NULL;
    ok(loop_pipe(loop, ends));
    ok(loop_write(loop, ends[1], "look", 4));
    AWAIT(loop_flush(loop, ends[1]));
    expect(AWAIT(loop_wait_input(loop, ends[0], 3)) == 4);
    expect(ok(loop_peek(loop, ends[0], &data)) == 4 && memcmp(data, "look", 4) == 0);
    ok(loop_consume(loop, ends[0], 4));
    return 0;
}

static loop_future flush_result(loop_t *loop, int64_t stream, void *arg) {
    return loop_flush(loop, stream);
}

/* A handshake can succeed though sending has failed, which only this end would ever learn. */
static loop_future push_and_flush(loop_t *loop, loop_id stream, struct framing *framing) {
    *framing = (struct framing){.greets = true};
    return loop_chain(loop, loop_stream_push_filter(loop, stream, &framing_filter, framing, NULL),
                      flush_result, NULL);
}

static int64_t filters(loop_t *loop, void *arg) {
    static struct framing near, far;
    loop_id ends[2] = {0};
    ok(loop_socket_pair(loop, ends));
    ok(loop_printf(loop, ends[1], "start\n"));
    const loop_future pushing = push_and_flush(loop, ends[1], &far);
    AWAIT(both(loop, loop_flush(loop, ends[1]), loop_read_line(loop, ends[0], text, sizeof text)));
    expect(strcmp(text, "start\n") == 0);
    AWAIT(both(loop, pushing, push_and_flush(loop, ends[0], &near)));
    expect(loop_stream_filter(loop, ends[0], "framing") == &near);
    ok(loop_writev(loop, ends[0], (struct iovec[]){{bulk, 1}, {bulk + 1, sizeof bulk - 1}}, 2));
    expect_bulk(loop, ends[1], loop_flush(loop, ends[0]));
    ok(loop_shutdown(loop, ends[0]));
    expect_line(loop, ends[1], "");
    AWAIT(loop_close_wait(loop, ends[1]));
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

static int set_keepalive(int fd, const loop_address *address, void *arg) {
    return setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

static int64_t several_addresses_and_options(loop_t *loop, void *arg) {
    const loop_listen_options listening = {.configure = set_keepalive};
    const loop_connect_options connecting = {.source = "127.0.0.1", .configure = set_keepalive};
    loop_address found[2] = {0};
    expect(AWAIT(loop_lookup_family(loop, "mock.test", AF_INET, found, 2)) == 1);
    found[1] = found[0];
    found[1].ipv4.sin_addr.s_addr = htonl(INADDR_LOOPBACK + 1);
    const loop_id listener = ok(loop_listen_addresses(loop, found, 2, &listening));
    ok(loop_local_address(loop, listener, text, sizeof text));
    ok(loop_address_parse(found, text));
    const loop_id client = AWAIT(loop_connect_addresses(loop, found, 1, &connecting));
    exchange(loop, client, AWAIT(loop_accept(loop, listener)));

    const loop_id named = AWAIT(loop_listen_host(loop, "mock.test:0", &listening));
    ok(loop_local_address(loop, named, text, sizeof text));
    AWAIT(loop_connect_with(loop, text, &connecting));
    return 0;
}

static int64_t handing_sockets_over(loop_t *loop, void *arg) {
    int shared = -1, disowned = -1;
    const loop_id first = ok(loop_listen(loop, "127.0.0.1:0", NULL));
    if (ok(loop_listener_share(loop, first, &shared, 1)) != 1) return 0;
    if (ok(loop_listener_disown(loop, first, &disowned, 1)) == 1) SHELTERED(close(disowned));
    const loop_id second = ok(loop_listener_adopt(loop, &shared, 1, NULL));
    if (second < 0) SHELTERED(close(shared));
    connect_and_exchange(loop, second);

    const int fd = (int)ok(loop_udp_disown(loop, ok(loop_udp_bind(loop, "127.0.0.1:0", NULL))));
    if (fd >= 0 && ok(loop_udp_adopt(loop, fd, NULL)) < 0) SHELTERED(close(fd));
    return 0;
}

static int64_t greet(loop_t *loop, loop_id stream, void *arg) {
    ok(loop_write(loop, stream, "hello\n", 6));
    return AWAIT(loop_flush(loop, stream));
}

/* Returns the socket's port on a host that must be looked up. */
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

static int64_t greet_until_the_end(loop_t *loop, loop_id stream, void *arg) {
    char byte = 0;
    ok(loop_write(loop, stream, "hello\n", 6));
    return AWAIT(loop_read(loop, stream, &byte, 1));
}

static int64_t shutting_down_gracefully(loop_t *loop, void *arg) {
    const loop_listen_options options = {.most_connections = 1};
    const loop_id listener = ok(loop_listen(loop, "127.0.0.1:0", &options));
    const loop_future serving = loop_serve(loop, listener, greet_until_the_end, NULL);
    ok(serving.id);
    const loop_id client = AWAIT(loop_connect(loop, name_of(loop, listener)));
    expect_line(loop, client, "hello\n");
    const loop_future shutdown = loop_listener_shutdown(loop, listener, 5 * LOOP_SEC);
    ok(shutdown.id);
    expect_line(loop, client, "");
    ok(loop_close(loop, client));
    expect(AWAIT(shutdown) == 0);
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

/* Enough datagrams that the later ones are coalesced. */
static int64_t udp_in_runs(loop_t *loop, void *arg) {
    enum { RUN = 9 };
    const loop_udp_options options = {
        .receive_buffer = 1 << 17, .tos = 2, .per_datagram_tos = true};
    const loop_id server = ok(loop_udp_bind(loop, "127.0.0.1:0", &options));
    const loop_id client = AWAIT(loop_udp_connect(loop, name_of(loop, server), &options));
    loop_datagram run[RUN], seen = {0};
    for (int i = 0; i < RUN; i++) run[i] = (loop_datagram){.data = &"abcdefghij"[i], .size = 2};
    for (int round = 0; round < 3 && !verdict.error; round++) {
        for (int64_t sent = 0; sent < RUN && !verdict.error;) {
            sent += ok(loop_udp_send_many(loop, client, run + sent, (size_t)(RUN - sent)));
        }
        AWAIT(loop_udp_flush(loop, client));
        expect(ok(loop_udp_unsent(loop, client)) == 0);
        for (int i = 0; i < RUN; i++) {
            expect(AWAIT(loop_udp_receive(loop, server, text, sizeof text, &seen)) == 2);
            expect(*text == 'a' + i && seen.tos == 2);
        }
    }
    return 0;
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

static int64_t file_calls_in_order(loop_t *loop, void *arg) {
    char *path = NULL;
    const int fd = (int)AWAIT(loop_path_mkstemp(loop, "XXXXXX", &path));
    const loop_future queued[] = {loop_file_write(loop, fd, "one", 3, LOOP_FILE_CURRENT),
                                  loop_file_write(loop, fd, "two", 3, LOOP_FILE_CURRENT),
                                  loop_file_chmod(loop, fd, 0640),
                                  loop_file_utime(loop, fd, 0, LOOP_TIME_NOW),
                                  loop_file_sync_data(loop, fd),
                                  loop_file_read(loop, fd, text, 6, 0),
                                  loop_file_close(loop, fd)};
    AWAIT(loop_all(loop, queued, COUNT_OF(queued), NULL));
    expect(memcmp(text, "onetwo", 6) == 0);
    free(path);
    return 0;
}

/* The shim's EPERM is harmless only to a replacement. This call has to report it. */
static int64_t changing_an_owner(loop_t *loop, void *arg) {
    const int fd = (int)AWAIT(loop_file_open(loop, "link", O_RDWR, 0));
    const int64_t result = loop_await(loop, loop_file_chown(loop, fd, geteuid(), getegid()));
    expect(result == -EPERM ? plan.fault == (HARMLESS | EPERM) : ok(result) == 0);
    return AWAIT(loop_file_close(loop, fd));
}

static int64_t links_and_copies(loop_t *loop, void *arg) {
    char *strings[3] = {NULL};
    loop_file_info info = {0};
    AWAIT(loop_path_symlink(loop, "copy", "soft"));
    const int64_t size = AWAIT(loop_path_copy(loop, "link", "copy", LOOP_COPY_EXCLUSIVE));
    expect(AWAIT(loop_path_copy(loop, "soft", "link", 0)) == size);
    AWAIT(loop_path_link(loop, "copy", "hard"));
    AWAIT(loop_path_chmod(loop, "hard", 0600));
    AWAIT(loop_path_chown(loop, "hard", UINT32_MAX, UINT32_MAX));
    AWAIT(loop_path_utime(loop, "hard", 0, 0));
    AWAIT(loop_path_lstat(loop, "copy", &info));
    expect(size > 0 && info.size == size && info.links == 2 && info.permissions == 0600);
    expect(AWAIT(loop_path_readlink(loop, "soft", &strings[0])) == 4);
    AWAIT(loop_path_realpath(loop, "soft", &strings[1]));
    AWAIT(loop_path_mkdtemp(loop, "XXXXXX", &strings[2]));
    AWAIT(loop_path_rmdir(loop, strings[2]));
    for (size_t i = 0; i < COUNT_OF(strings); i++) free(strings[i]);
    return 0;
}

static void prepare_fifo(void) {
    assert_ok(mkfifo("fifo", 0600));
}

/* A reader that meets a fault on the pool's thread may close the FIFO just after it is opened. */
static bool try_to_write_fifo(void) {
    const int fd = open("fifo", O_WRONLY | O_NONBLOCK);
    if (fd < 0) return false;
    void (*const action)(int) = signal(SIGPIPE, SIG_IGN);
    const bool is_written = write(fd, "piped", 5) == 5;
    expect(signal(SIGPIPE, action) != SIG_ERR);
    close(fd);
    return is_written;
}

static void write_to_fifo(loop_t *loop, void *arg) {
    bool is_written = false;
    SHELTERED(is_written = try_to_write_fifo());
    if (is_written) loop_cancel(loop, loop_self(loop));
}

static int64_t reading_a_fifo(loop_t *loop, void *arg) {
    char *data = NULL;
    const loop_id writer = ok(loop_every(loop, LOOP_MS, write_to_fifo, NULL));
    expect(AWAIT(loop_path_read(loop, "fifo", &data, 100)) == 5);
    loop_cancel(loop, writer);
    free(data);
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
    event = ok(loop_event_new(loop));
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
    event = ok(loop_event_new(loop));
    ok(loop_path_watch(loop, "far", on_change, &wanted));
    wanted = LOOP_PATH_CREATED;
    SHELTERED(put_file("far/new", ""));
    await_news(loop);
    wanted = LOOP_PATH_CHANGED;
    SHELTERED(put_file("far/new", "text"));
    await_news(loop);
    return 0;
}

static void on_tree_change(loop_t *loop, int change, const char *name, void *arg) {
    ok(change == -LOOP_EWATCHLIMIT ? -ENOSPC : change);
    const bool is_deep = name && strcmp(name, "far/new/file") == 0;
    if (change == LOOP_PATH_READY || change == LOOP_PATH_RESCAN || is_deep) announce(loop, NULL);
}

static int64_t watching_a_tree(loop_t *loop, void *arg) {
    event = ok(loop_event_new(loop));
    const loop_id id =
        loop_path_watch_tree(loop, ".", (const char *[]){"*.o", NULL}, on_tree_change, NULL);
    ok(id == -LOOP_EWATCHLIMIT ? -ENOSPC : id);
    await_news(loop);
    SHELTERED(mkdir("far/new", 0700); put_file("far/new/file", ""));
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

static int64_t a_child_on_a_terminal(loop_t *loop, void *arg) {
    loop_process_terminal terminal = {0};
    const loop_process_fd swap[] = {{pair.reader, pair.writer}, {pair.writer, pair.reader}};
    const loop_process_options options = {
        .terminal = &terminal, .descriptors = swap, .descriptor_count = 2, .end_group = true};
    const loop_id child = ok(loop_process_start(loop, cat, &options, NULL));
    ok(loop_terminal_set_size(loop, terminal.stream, (loop_window_size){100, 30}));
    ok(loop_write(loop, terminal.stream, "\4", 1));
    AWAIT(loop_flush(loop, terminal.stream));
    int status = -1;
    expect(AWAIT(loop_process_wait_status(loop, child, &status)) == 0 && status == 0);
    return 0;
}

static int64_t a_confined_child(loop_t *loop, void *arg) {
    const loop_process_user self = {.uid = geteuid(), .gid = getegid()};
    loop_process_options options = {.user = &self, .close_others = true};
    const char *const lacks_it[] = {"test", "!", "-e", text, NULL};
    (void)snprintf(text, sizeof text, "/dev/fd/%d", pair.writer);
    expect(AWAIT(loop_process_run(loop, lacks_it, &options, NULL)) == 0);

    options.parent_death_signal = SIGKILL;
    const int64_t status = loop_await(loop, loop_process_run(loop, lacks_it, &options, NULL));
    expect(status == -ENOTSUP || ok(status) == 0);
    return 0;
}

static void prepare_inheritable_pipe(void) {
    pair = open_pipe();
    assert_ok(fcntl(pair.writer, F_SETFD, 0));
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

/* ---- Threads ---- */

static int64_t send_two_and_close(void *channel) {
    int result = 0;
    for (int i = 1; i <= 2 && result == 0; i++) {
        result = loop_thread_channel_send_blocking(channel, &i, LOOP_FOREVER);
    }
    loop_thread_channel_close(channel);
    return result;
}

static int64_t thread_channels(loop_t *loop, void *arg) {
    loop_thread_channel *channel = loop_thread_channel_new(1, sizeof(int));
    if (!channel) return ok(-errno);
    int item = 0;
    AWAIT(loop_thread_channel_send(loop, channel, &item));
    const loop_future job = loop_job(loop, send_two_and_close, channel);
    for (int i = 0; i <= 2 && job.id > 0; i++) {
        const int64_t result = AWAIT(loop_thread_channel_receive(loop, channel, &item));
        expect(result <= 0 || item == i);
    }
    loop_thread_channel_close(channel);
    AWAIT(job);
    expect(item == 2 && loop_thread_channel_try_receive(channel, &item) == 0);
    loop_thread_channel_free(channel);
    return 0;
}

/* `ok` works on one thread only, so these loops keep an error for the scenario. */
static void stop_with_error(loop_t *loop, int64_t error, const char *source, void *kept) {
    if (error < 0) SET(*(atomic_int *)kept, (int)error);
    loop_stop(loop);
}

static int64_t say_hello(loop_t *loop, loop_id stream, void *arg) {
    return loop_write(loop, stream, "x", 1);
}

static int64_t serve_with_the_others(loop_t *loop, void *kept) {
    const loop_id listener = loop_await(loop, loop_listen_shared(loop, "unix:shared", NULL));
    int64_t result = loop_on_error(loop, stop_with_error, kept);
    const loop_future serving = loop_serve(loop, listener, say_hello, NULL);
    if (result == 0) result = serving.id < 0 ? serving.id : loop_detach(loop, serving);
    if (result < 0) return result;
    if (loop_thread_index(loop) > 0) return loop_await(loop, loop_wait_stop(loop));
    for (int i = 0; i < 2 && result >= 0; i++) {
        const loop_id stream = loop_await(loop, loop_connect(loop, "unix:shared"));
        result = loop_await(loop, loop_read(loop, stream, text, 1));
        if (result == 0) result = -ECONNRESET;
    }
    loop_stop(loop);
    return result;
}

static int64_t a_loop_on_each_thread(loop_t *loop, void *arg) {
    const loop_options options = test_options((loop_options){.allocator = sheltered_allocator});
    atomic_int kept = 0;
    expect(loop_processor_count() > 0);
    const int64_t result = loop_main_threads(&options, 2, serve_with_the_others, &kept);
    const int64_t error = kept ? kept : result;
    return error < 0 ? ok(error) : loop_await(loop, loop_yield(loop));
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
        SWEEP(relaying_in_bulk, .prepare = NULL),
        SWEEP(reading_in_place, .prepare = NULL),
        SWEEP(filters, .prepare = NULL),
        SWEEP(passing_descriptors, .prepare = prepare_pipe),
        SWEEP(tcp, .prepare = NULL),
        SWEEP(unix_sockets, .prepare = leave_a_stale_socket),
        SWEEP(several_addresses_and_options, .prepare = NULL),
        SWEEP(handing_sockets_over, .prepare = NULL),
        SWEEP(shutting_down_gracefully, .prepare = NULL),
        SWEEP(serving_and_connecting_by_name, .prepare = NULL),
        SWEEP(lookups, .prepare = name_an_interface),
        SWEEP(udp, .prepare = NULL),
        SWEEP(udp_in_runs, .prepare = NULL),
        SWEEP(files_by_descriptor, .prepare = prepare_files),
        SWEEP(files_by_path, .prepare = prepare_files),
        SWEEP(file_calls_in_order, .prepare = NULL),
        SWEEP(changing_an_owner, .prepare = prepare_files),
        SWEEP(links_and_copies, .prepare = prepare_files),
        SWEEP(reading_a_fifo, .prepare = prepare_fifo),
        SWEEP(sending_a_file, .prepare = prepare_bulk_file),
        SWEEP(watching_through_a_link, .prepare = prepare_files),
        SWEEP(watching_a_directory, .prepare = prepare_files),
        SWEEP(watching_a_tree, .prepare = prepare_files),
        SWEEP(running_a_command, .prepare = NULL),
        SWEEP(signalling_a_child, .prepare = NULL),
        SWEEP(signalling_a_child, .old_kernel = true),
        SWEEP(a_child_on_a_terminal, .prepare = prepare_pipe),
        SWEEP(a_confined_child, .prepare = prepare_inheritable_pipe),
        SWEEP(a_confined_child, .prepare = prepare_inheritable_pipe, .old_kernel = true),
        SWEEP(terminals, .prepare = prepare_terminal),
        SWEEP(thread_channels, .prepare = NULL),
        SWEEP(a_loop_on_each_thread, .prepare = prepare_files),
        SWEEP(inspection, .prepare = prepare_pipe),
    };
    const char *only = getenv("LOOP_TEST_ONLY");
    if (only) cmocka_set_test_filter(only);
    return cmocka_run_group_tests(tests, begin_sweeps, end_sweeps);
}
