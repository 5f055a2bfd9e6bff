/* supervise [--user UID:GID] [--pty] COMMAND...: runs a command until it succeeds.
 *
 * It relays the command's output, and restarts the command when it fails, after a pause that
 * doubles each time. Whenever the command exits, the rest of its process group is ended. */
#include <loop/coroutine.h>
#include <loop/process.h>

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FIRST_PAUSE (100 * LOOP_MS)
#define LONGEST_PAUSE (30 * LOOP_SEC)

struct service {
    const char *const *argv;
    loop_process_options options;
    loop_process_user user;
    loop_process_terminal terminal;

    loop_id output, log;
    loop_future supervisor, relay;
    bool has_exited;
    int stop_signal;
};

/* Once the group has gone, all of its output is waiting to be read. But a process that left the
 * group can keep the output open, and go on writing. So from then on, the relay limits the bytes
 * that it reads and the time that it waits for them. A slow reader of the log still gets them all.
 */
static int64_t relay(loop_t *loop, void *arg) {
    const struct service *service = arg;
    char data[16 << 10];
    int64_t bytes_left = 4 << 20; /* more than a pipe and its stream hold */
    loop_ns time_left = LOOP_SEC / 2;
    while (bytes_left > 0) {
        const bool is_last = service->has_exited;
        const loop_ns start = loop_clock(loop);
        loop_future read = loop_read(loop, service->output, data, sizeof data);
        int64_t result = loop_await(loop, loop_timeout(loop, read, time_left));

        /* Until the command exits, a timeout only makes the relay look at has_exited again. */
        if (result == -ETIMEDOUT && !is_last) continue;
        if (result <= 0) return result == -ETIMEDOUT ? 0 : result;
        if (is_last) {
            bytes_left -= result;
            time_left -= loop_clock(loop) - start;
        }
        loop_write(loop, service->log, data, (size_t)result);
        result = loop_await(loop, loop_drain(loop, service->log));
        if (result < 0) {
            loop_interrupt(loop, service->supervisor);
            return result;
        }
    }
    return 0;
}

static int64_t finish_relay(loop_t *loop, void *arg) {
    const struct service *service = arg;
    return loop_await(loop, service->relay);
}

/* Returns the command's status, or an error. */
static int64_t run_once(loop_t *loop, struct service *service) {
    loop_id pipes[3];
    const loop_id child = loop_process_start(loop, service->argv, &service->options, pipes);
    if (child < 0) return child;
    service->output = service->options.terminal ? service->terminal.stream : pipes[1];
    service->has_exited = false;
    service->relay = loop_spawn(loop, relay, service);
    const int64_t status = loop_await(loop, loop_process_wait(loop, child));
    service->has_exited = true;

    /* Even after an interrupt, what the command wrote as it was ended is relayed. */
    const int64_t relayed = loop_shield(loop, finish_relay, service);
    loop_close(loop, service->output);
    return relayed < 0 ? relayed : status;
}

static int64_t supervise(loop_t *loop, void *arg) {
    struct service *service = arg;
    for (loop_ns pause = FIRST_PAUSE;;
         pause = 2 * pause < LONGEST_PAUSE ? 2 * pause : LONGEST_PAUSE) {
        const loop_ns start = loop_now(loop);
        int64_t result = run_once(loop, service);
        if (result <= 0) return result;
        if (loop_now(loop) - start > LONGEST_PAUSE) pause = FIRST_PAUSE;
        fprintf(stderr, "supervise: %s %d; restarting in %.1f s\n",
                result < LOOP_PROCESS_SIGNALED ? "exit code" : "signal",
                (int)(result % LOOP_PROCESS_SIGNALED), (double)pause / LOOP_SEC);
        result = loop_await(loop, loop_sleep(loop, pause));
        if (result < 0) return result;
    }
}

/* The command has a group of its own, which Ctrl-C does not reach. Interrupting its wait ends it.
 * Once it has gone, a second signal gives up on output that nobody reads. */
static void on_stop_signal(loop_t *loop, int signo, void *arg) {
    struct service *service = arg;
    if (service->stop_signal && service->has_exited) _exit(128 + signo);
    service->stop_signal = signo;
    loop_interrupt(loop, service->supervisor);
}

static int64_t run(loop_t *loop, void *arg) {
    struct service *service = arg;
    const int signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct sigaction action; /* nohup ignores SIGHUP, and that should hold */
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler == SIG_IGN) continue;
        const loop_id watcher = loop_signal(loop, signals[i], on_stop_signal, service);
        if (watcher < 0) return watcher;
    }
    service->log = loop_stream_borrow(loop, STDOUT_FILENO);
    if (service->log < 0) return service->log;
    service->supervisor = loop_spawn(loop, supervise, service);
    const int64_t result = loop_await(loop, service->supervisor);
    const int64_t closed = loop_await(loop, loop_close_wait(loop, service->log));
    return result < 0 ? result : closed;
}

/* Reads a number that is followed by `end`, and moves past both. */
static bool parse_id(const char **text, char end, unsigned *id) {
    char *rest = NULL;
    const unsigned long long number = strtoull(*text, &rest, 10);
    const bool valid = **text >= '0' && **text <= '9' && *rest == end && number < (unsigned)-1;
    *id = (unsigned)number;
    *text = rest + 1;
    return valid;
}

static bool parse_arguments(struct service *service, char **argv) {
    for (; *argv && **argv == '-' && strcmp(*argv, "--") != 0; argv++) {
        if (strcmp(*argv, "--pty") == 0) {
            service->options.terminal = &service->terminal;
            continue;
        }
        const char *ids = strcmp(*argv, "--user") == 0 ? *++argv : NULL;
        unsigned uid = 0, gid = 0;
        if (!ids || !parse_id(&ids, ':', &uid) || !parse_id(&ids, '\0', &gid)) return false;
        service->user = (loop_process_user){.uid = uid, .gid = gid};
        service->options.user = &service->user;
    }
    if (*argv && strcmp(*argv, "--") == 0) argv++;
    service->argv = (const char *const *)argv;
    return *argv;
}

int main(int argc, char **argv) {
    struct service service = {.options = {.end_group = true, .close_others = true}};
    if (argc < 2 || !parse_arguments(&service, argv + 1)) {
        fprintf(stderr, "usage: supervise [--user UID:GID] [--pty] COMMAND... (ids are numbers)\n");
        return 2;
    }
    if (!service.options.terminal) {
        service.options.input.kind = LOOP_STDIO_NULL;
        service.options.output.kind = LOOP_STDIO_PIPE;
        service.options.errors.kind = LOOP_STDIO_OUTPUT;
    }
    const int64_t result = loop_main(NULL, run, &service);
    if (result == -ECANCELED && service.stop_signal) return 128 + service.stop_signal;
    if (result < 0) fprintf(stderr, "supervise: %s: %s\n", service.argv[0], loop_strerror(result));
    return result < 0;
}
