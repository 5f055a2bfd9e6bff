/* soak SECONDS [CONNECTIONS]: the server process, which forks, runs out of descriptors and answers
 * signals while it echoes, and checks that it holds no more at the end than near the start. */
#include "soak.h"

#include "support/support.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SPARE_DESCRIPTORS = 500, QUARTERS = 4, SAMPLES = 40, MOST_CONNECTIONS = 25000 };

static struct plan plan;
static pid_t client; /* in the server, until it has been reaped */
static int children, descriptor_limit;
static long forks, famines, shortages;
static bool fork_is_due;

static struct {
    int fds[MOST_CONNECTIONS + SPARE_DESCRIPTORS];
    int count;
} hoard;

/* The sums of samples, and the process's peak size so far, for each quarter of the run. */
static struct quarter {
    double samples, bytes, other_descriptors;
    long peak_resident;
} quarters[QUARTERS];

int64_t check(int64_t result, const char *text, const char *file, int line) {
    if (result >= 0) return result;
    fprintf(stderr, "%s:%d: %s: %s\n", file, line, text, result < -1 ? loop_strerror(result) : "");
    if (client > 0) kill(client, SIGKILL);
    _exit(1);
}

void use_small_buffers(loop_t *loop, loop_id stream) {
    const int fd = (int)must(loop_stream_fd(loop, stream)), size = 64 << 10;
    require(setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof size) == 0);
    require(setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof size) == 0);
}

/* ---- The stresses ---- */

static void on_connection(loop_t *loop, loop_id stream, void *arg) {
    if (stream == -EMFILE) {
        shortages++;
    } else {
        start_echo(loop, must(stream));
    }
}

static void answer_signal(loop_t *loop, int signo, void *arg) {
    require(kill(client, SIGUSR2) == 0);
}

static void release_hoard(void) {
    while (hoard.count > 0) close(hoard.fds[--hoard.count]);
}

/* For the last fifth of each period, takes every descriptor that comes free. */
static void cause_famine(loop_t *loop, void *period) {
    const loop_ns length = *(const loop_ns *)period;
    if ((loop_now(loop) - plan.start) % length < length / 5 * 4) {
        release_hoard();
        return;
    }
    famines += hoard.count == 0;
    for (int fd; (fd = dup(STDERR_FILENO)) >= 0;) hoard.fds[hoard.count++] = fd;
    require(errno == EMFILE);
}

static void ask_for_fork(loop_t *loop, void *arg) {
    fork_is_due = true;
    loop_stop(loop);
}

/* The child frees its copy of the loop, which the connections must not notice. */
static pid_t fork_and_free(loop_t *loop) {
    const pid_t child = fork();
    require(child >= 0);
    if (child > 0) {
        children++;
        return child;
    }
    client = 0;
    echoes.belong_to_parent = true;
    must(loop_free(loop));
    require(live_blocks() == 0);
    return 0;
}

static void reap(loop_t *loop, int signo, void *arg) {
    int status = 0;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0; children--) {
        if (child == client) client = 0;
        require(WIFEXITED(status) && WEXITSTATUS(status) == 0);
    }
    if (children == 0) loop_stop(loop);
}

/* ---- What the server holds ---- */

static int count_descriptors(void) {
    int count = 0;
    for (int fd = 0; fd < descriptor_limit; fd++) count += is_open(fd);
    return count;
}

static void take_sample(loop_t *loop, void *arg) {
    const loop_ns index = (loop_now(loop) - plan.start) * QUARTERS / plan.duration;
    if (index >= QUARTERS) return;
    struct rusage usage;
    require(getrusage(RUSAGE_SELF, &usage) == 0);
    quarters[index].samples++;
    quarters[index].bytes += (double)live_bytes();
    quarters[index].other_descriptors += count_descriptors() - hoard.count - echoes.open;
    quarters[index].peak_resident = usage.ru_maxrss;
}

/* The first quarter is for warming up, so a run of under a minute says nothing. */
static void require_flat(void) {
    for (struct quarter *each = quarters; each < quarters + QUARTERS; each++) {
        require(each->samples > 0);
        each->bytes /= each->samples;
        each->other_descriptors /= each->samples;
        printf("quarter %d: %.0f KB allocated, %.0f other descriptors, peak resident size %ld\n",
               (int)(each - quarters) + 1, each->bytes / 1024, each->other_descriptors,
               each->peak_resident);
    }
    const struct quarter *early = &quarters[1], *late = &quarters[QUARTERS - 1];
    require(late->bytes < early->bytes * 1.1 + (1 << 20));
    require(late->other_descriptors < early->other_descriptors + 50);
    require(late->peak_resident < early->peak_resident + early->peak_resident / 4);
}

/* ---- The run ---- */

static void limit_descriptors(void) {
    struct rlimit limit;
    descriptor_limit = plan.connections + SPARE_DESCRIPTORS;
    require(getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_max >= (rlim_t)descriptor_limit);
    limit.rlim_cur = (rlim_t)descriptor_limit;
    require(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

static void in_background(loop_t *loop, loop_id id) {
    must(loop_keep_alive(loop, must(id), false));
}

static void serve(loop_t *loop) {
    const loop_id listener = loop_listen(loop, "127.0.0.1:0", NULL);
    must(loop_local_address(loop, listener, plan.address, sizeof plan.address));
    must(loop_accept_start(loop, listener, on_connection, NULL));
    in_background(loop, loop_signal(loop, SIGUSR1, answer_signal, NULL));
    in_background(loop, loop_signal(loop, SIGCHLD, reap, NULL));

    const loop_options options = test_options((loop_options){0});
    client = fork_and_free(loop);
    if (client == 0) exit((int)must(loop_main(&options, run_clients, &plan)));

    /* The two periods drift apart, so some forks come in a famine. */
    static loop_ns period;
    period = plan.duration < 20 * LOOP_SEC ? plan.duration / 5 : 4 * LOOP_SEC;
    const loop_id famine = must(loop_every(loop, 5 * LOOP_MS, cause_famine, &period));
    const loop_id forking = must(loop_every(loop, period / 10 * 13, ask_for_fork, NULL));
    in_background(loop, loop_every(loop, plan.duration / SAMPLES, take_sample, NULL));
    while (children > 0) {
        must(loop_run(loop));
        if (fork_is_due && fork_and_free(loop) == 0) _exit(0);
        forks += fork_is_due;
        fork_is_due = false;
    }
    must(loop_cancel(loop, famine));
    must(loop_cancel(loop, forking));
    release_hoard();
    must(loop_close(loop, listener));
    require(loop_run(loop) == 0 && echoes.open == 0);
}

int main(int argc, char **argv) {
    const long seconds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    const long connections = argc > 2 ? strtol(argv[2], NULL, 10) : 10000;
    if (argc > 3 || seconds < 5 || seconds > 86400 || connections < 100 ||
        connections > MOST_CONNECTIONS) {
        fputs("usage: soak SECONDS [CONNECTIONS], from 5 to 86400 and from 100 to 25000\n", stderr);
        return 2;
    }
    plan = (struct plan){monotonic_time(), seconds * LOOP_SEC, (int)connections, getpid(), ""};
    setvbuf(stdout, NULL, _IOLBF, 0);
    limit_descriptors();

    const int descriptors = count_descriptors();
    loop_t *loop = new_test_loop((loop_options){0});
    serve(loop);
    must(loop_free(loop));
    printf("server: %ld connections, %d at once, %ld reset, %ld forks, %ld times at the descriptor "
           "limit, %ld shortages reported\n",
           echoes.served, echoes.most_open, echoes.reset, forks, famines, shortages);
    require(live_blocks() == 0 && count_descriptors() == descriptors);
    require(echoes.most_open > plan.connections / 10 * 9);
    require(echoes.reset > 0 && forks > 0 && shortages > 0);
    if (seconds >= 60) require_flat();
    return 0;
}
