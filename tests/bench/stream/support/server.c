/* Runs a contender's server in a process of its own, and reads what it costs from outside. */
#include "server.h"
#include "loopback.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct server server_start(server_fn *serve, struct server_settings settings) {
    int ends[2];
    BENCH_CHECK(pipe(ends) == 0);
    struct server server = {.pid = fork()};
    BENCH_CHECK(server.pid >= 0);
    if (server.pid == 0) {
        BENCH_CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && dup2(ends[1], STDOUT_FILENO) >= 0);
        serve(&settings);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    char line[64] = "";
    BENCH_CHECK(read(ends[0], line, sizeof line - 1) > 0);
    close(ends[0]);
    const char *colon = strrchr(line, ':');
    BENCH_CHECK(colon && clock_getcpuclockid(server.pid, &server.clock) == 0);
    server.port = (int)strtol(colon + 1, NULL, 10);
    return server;
}

/* Reads a line such as "VmHWM: 1234 kB" from one of the server's files in /proc. */
static double kilobytes(const struct server *server, const char *file, const char *label) {
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/%s", server->pid, file);
    FILE *lines = fopen(text, "r");
    BENCH_CHECK(lines);
    do BENCH_CHECK(fgets(text, sizeof text, lines));
    while (strncmp(text, label, strlen(label)) != 0);
    fclose(lines);
    return strtod(text + strlen(label), NULL);
}

double server_private_bytes(const struct server *server) {
    return 1024 * kilobytes(server, "smaps_rollup", "Anonymous:");
}

void server_stop(const struct server *server) {
    bench_report("peak_kb", kilobytes(server, "status", "VmHWM:"));
    BENCH_CHECK(waitpid(server->pid, NULL, WNOHANG) == 0);
    /* Nothing catches this one, and it lets a profiler write its results. */
    BENCH_CHECK(kill(server->pid, SIGUSR1) == 0 && waitpid(server->pid, NULL, 0) == server->pid);
}

/* Another process's clock is brought up to date when it falls asleep. */
int64_t server_cpu_ns(const struct server *server) {
    bench_spin_until(bench_now() + 200 * BENCH_US);
    struct timespec time;
    BENCH_CHECK(clock_gettime(server->clock, &time) == 0);
    return time.tv_sec * BENCH_SEC + time.tv_nsec;
}

int listener_open(int port) {
    const int on = 1;
    const struct sockaddr_in address = loopback(port);
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    BENCH_CHECK(listener >= 0);
    BENCH_CHECK(setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0);
    BENCH_CHECK(setsockopt(listener, SOL_SOCKET, SO_REUSEPORT, &on, sizeof on) == 0);
    BENCH_CHECK(bind(listener, (const struct sockaddr *)&address, sizeof address) == 0);
    BENCH_CHECK(listen(listener, SOMAXCONN) == 0);
    return listener;
}

void listener_announce(int listener) {
    printf("listening on 127.0.0.1:%d\n", port_of(listener));
    fflush(stdout);
}
