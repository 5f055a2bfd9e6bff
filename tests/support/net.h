/* What the tests of networking share: sockets on loopback, and ways to wait for them. */
#ifndef TEST_NET_H
#define TEST_NET_H

#include "support/futures.h"

#include <fcntl.h>
#include <loop/udp.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define assert_prefix(text, prefix) assert_int_equal(strncmp(text, prefix, strlen(prefix)), 0)

bool run_turn(loop_t *loop, int turns_run);

/* Runs turns until the condition holds. */
#define run_until(loop, condition) \
    for (int turns_run = 0; !(condition) && run_turn(loop, turns_run); turns_run++) continue

/* Takes the future, and runs the loop only until it has settled. */
int64_t wait_for(loop_t *loop, loop_future future);

/* ---- Addresses: each text lasts until the next call ---- */

const char *local_of(loop_t *loop, loop_id socket);

const char *peer_of(loop_t *loop, loop_id socket);

const char *text_of(const loop_address *address);

/* That host, with the socket's port. */
const char *at_port_of(loop_t *loop, const char *host, loop_id socket);

loop_address parsed(const char *text);

void need_ipv6(void);

/* ---- A directory for socket files, made and removed around a group of tests ---- */

extern char socket_directory[32];
extern char unix_address[sizeof socket_directory + 16];
#define UNIX_PATH (unix_address + strlen("unix:"))

int make_socket_directory(void **state);

int remove_socket_directory(void **state);

bool exists(const char *path);

/* ---- Sockets ---- */

loop_id listen_locally(loop_t *loop);

loop_id bind_locally(loop_t *loop);

/* A blocking socket, which is closed when the test ends. */
int plain_socket_to(const char *text, int type);

int client_of(loop_t *loop, loop_id listener);

int sender_to(loop_t *loop, loop_id socket);

void send_text(int fd, const char *text);

/* What one call receives. It lasts until the next. */
const char *receive_text(int fd);

/* Connects to the listener at that address, and checks that bytes pass. */
struct ends {
    loop_id client, server;
};
struct ends meet(loop_t *loop, loop_id listener, const char *address);

int option_of(loop_t *loop, loop_id socket, int level, int name);

/* ---- Stock callbacks ---- */

struct arrivals {
    int count, errors;
    int64_t error; /* the last */
};

void count_and_close(loop_t *loop, loop_id stream, void *arg);

/* Notes each datagram's text, and sends it back. */
void note_and_echo(loop_t *loop, loop_id socket, const loop_datagram *datagram, int error,
                   void *arg);

int64_t echo_lines(loop_t *loop, loop_id stream, void *arg);

#endif
