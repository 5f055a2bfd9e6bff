/* The soak: an echo server under every kind of stress at once, and its clients in another process.
 */
#ifndef TEST_SOAK_H
#define TEST_SOAK_H

#include <loop/coroutine.h>
#include <loop/net.h>

#include <sys/types.h>

struct plan {
    loop_ns start, duration;
    int connections;
    pid_t server;
    char address[LOOP_ADDRESS_SIZE];
};

/* Ends the process, with a message, if the condition is false or the result is an error. */
#define require(condition) check((condition) ? 0 : -1, "not true: " #condition, __FILE__, __LINE__)
#define must(result) check((result), #result, __FILE__, __LINE__)

int64_t check(int64_t result, const char *text, const char *file, int line);

/* Keeps the kernel from absorbing all that a stalled reader leaves. */
void use_small_buffers(loop_t *loop, loop_id stream);

/* The client process's coroutine. Its argument is the plan. */
loop_coroutine_fn run_clients;

/* Echoes a stream until it ends, in each of three styles in turn. */
void start_echo(loop_t *loop, loop_id stream);

struct echoes {
    int open, most_open;
    long served, reset;
    bool belong_to_parent;
};
extern struct echoes echoes;

#endif
