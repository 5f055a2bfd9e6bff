/* Sockets on loopback, and ways to wait for them. */
#include "net.h"

/* The condition may come true with no event for the loop, where loopback takes time to deliver. */
bool run_turn(loop_t *loop, int turns_run) {
    assert_at_most(turns_run, 100000);
    assert_ok(loop_run_once(loop, 100 * LOOP_MS));
    return true;
}

int64_t wait_for(loop_t *loop, loop_future future) {
    struct outcome outcome;
    observe(loop, future, &outcome);
    run_until(loop, outcome.calls > 0);
    return outcome.result;
}

/* ---- Addresses: each text lasts until the next call ---- */

const char *local_of(loop_t *loop, loop_id socket) {
    static char text[LOOP_ADDRESS_SIZE];
    assert_ok(loop_local_address(loop, socket, text, sizeof text));
    return text;
}

const char *peer_of(loop_t *loop, loop_id socket) {
    static char text[LOOP_ADDRESS_SIZE];
    assert_ok(loop_peer_address(loop, socket, text, sizeof text));
    return text;
}

const char *text_of(const loop_address *address) {
    static char text[LOOP_ADDRESS_SIZE];
    assert_ok(loop_address_format(address, text, sizeof text));
    return text;
}

const char *at_port_of(loop_t *loop, const char *host, loop_id socket) {
    static char text[LOOP_ADDRESS_SIZE];
    snprintf(text, sizeof text, "%s%s", host, strrchr(local_of(loop, socket), ':'));
    return text;
}

loop_address parsed(const char *text) {
    loop_address address;
    assert_ok(loop_address_parse(&address, text));
    return address;
}

void need_ipv6(void) {
    const loop_address address = parsed("[::1]:0");
    const int fd = socket(AF_INET6, SOCK_DGRAM, 0);
    const bool works = fd >= 0 && bind(fd, &address.any, address.size) == 0;
    if (fd >= 0) close(fd);
    if (!works) skip();
}

/* ---- A directory for socket files, made and removed around a group of tests ---- */

char socket_directory[32] = "/tmp/loop-net-XXXXXX";
char unix_address[sizeof socket_directory + 16];

int make_socket_directory(void **state) {
    assert_non_null(mkdtemp(socket_directory));
    snprintf(unix_address, sizeof unix_address, "unix:%s/socket", socket_directory);
    return 0;
}

int remove_socket_directory(void **state) {
    return rmdir(socket_directory);
}

bool exists(const char *path) {
    struct stat file;
    return lstat(path, &file) == 0;
}

/* ---- Sockets ---- */

loop_id listen_locally(loop_t *loop) {
    return assert_ok(loop_listen(loop, "127.0.0.1:0", NULL));
}

loop_id bind_locally(loop_t *loop) {
    return assert_ok(loop_udp_bind(loop, "127.0.0.1:0", NULL));
}

int plain_socket_to(const char *text, int type) {
    const loop_address address = parsed(text);
    const int fd = close_later(socket(address.any.sa_family, type, 0));
    assert_ok(connect(fd, &address.any, address.size));
    return fd;
}

int client_of(loop_t *loop, loop_id listener) {
    return plain_socket_to(local_of(loop, listener), SOCK_STREAM);
}

int sender_to(loop_t *loop, loop_id socket) {
    return plain_socket_to(local_of(loop, socket), SOCK_DGRAM);
}

void send_text(int fd, const char *text) {
    assert_int_equal(send(fd, text, strlen(text), 0), strlen(text));
}

const char *receive_text(int fd) {
    static char text[4096];
    await_readable(fd);
    text[assert_ok(recv(fd, text, sizeof text - 1, 0))] = '\0';
    return text;
}

struct ends meet(loop_t *loop, loop_id listener, const char *address) {
    struct ends ends = {.client = assert_ok(wait_for(loop, loop_connect(loop, address)))};
    ends.server = assert_ok(wait_for(loop, loop_accept(loop, listener)));
    char byte = 0;
    assert_ok(loop_write(loop, ends.client, "x", 1));
    assert_int_equal(wait_for(loop, loop_read(loop, ends.server, &byte, 1)), 1);
    assert_int_equal(byte, 'x');
    return ends;
}

int option_of(loop_t *loop, loop_id socket, int level, int name) {
    int value = 0;
    socklen_t size = sizeof value;
    assert_ok(getsockopt(loop_socket_fd(loop, socket), level, name, &value, &size));
    return value;
}

/* ---- Stock callbacks ---- */

void count_and_close(loop_t *loop, loop_id stream, void *arg) {
    struct arrivals *arrivals = arg;
    if (stream < 0) {
        arrivals->errors++;
        arrivals->error = stream;
    } else {
        arrivals->count++;
        assert_ok(loop_cancel(loop, stream));
    }
}

void note_and_echo(loop_t *loop, loop_id socket, const loop_datagram *datagram, int error,
                   void *arg) {
    struct arrivals *arrivals = arg;
    if (error) {
        assert_null(datagram);
        arrivals->errors++;
        arrivals->error = error;
        return;
    }
    char word[16];
    snprintf(word, sizeof word, "%.*s", (int)datagram->size, (const char *)datagram->data);
    if (arrivals->count++ < 16) note(word);
    assert_ok(loop_udp_reply(loop, socket, datagram->data, datagram->size, datagram));
}

int64_t echo_lines(loop_t *loop, loop_id stream, void *arg) {
    char line[64];
    int64_t size = 0;
    while ((size = loop_await(loop, loop_read_line(loop, stream, line, sizeof line))) > 0) {
        loop_write(loop, stream, line, (size_t)size);
    }
    return size;
}
