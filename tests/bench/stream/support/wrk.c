/* The HTTP load, which is wrk's. */
#include "load.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* wrk counts in whole seconds, so it is interrupted instead. */
enum { MICROSECONDS = 350000 };

static const char script[] = "function done(all, latency)\n"
                             "  local e = all.errors\n"
                             "  print('figures', e.connect + e.read + e.write + e.status,\n"
                             "        all.requests, all.duration,\n"
                             "        latency:percentile(99), latency:percentile(99.9))\n"
                             "end\n";

enum { ERRORS, REQUESTS, DURATION_US, P99_US, P999_US, FIGURES };

static void become_wrk(int port, size_t threads, int output) {
    char url[32];
    snprintf(url, sizeof url, "http://127.0.0.1:%d/", port);
    int input = memfd_create("script", 0);
    BENCH_CHECK(input >= 0 && write(input, script, strlen(script)) > 0);
    BENCH_CHECK(dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0);
    execlp("wrk", "wrk", threads > 1 ? "-t2" : "-t1", "-c100", "-d10", "-s/dev/stdin", url,
           (char *)NULL);
    BENCH_CHECK(!"wrk is installed");
}

static void run_wrk(int port, size_t threads, double figures[FIGURES]) {
    int ends[2];
    BENCH_CHECK(pipe(ends) == 0);
    pid_t wrk = fork();
    BENCH_CHECK(wrk >= 0);
    if (wrk == 0) become_wrk(port, threads, ends[1]);
    close(ends[1]);
    usleep(MICROSECONDS);
    BENCH_CHECK(kill(wrk, SIGINT) == 0 && waitpid(wrk, NULL, 0) == wrk);

    char text[4096] = "";
    BENCH_CHECK(read(ends[0], text, sizeof text - 1) > 0);
    close(ends[0]);
    char *next = strstr(text, "figures");
    BENCH_CHECK(next);
    next += strlen("figures");
    for (int i = 0; i < FIGURES; i++) figures[i] = strtod(next, &next);
}

/* With one thread, wrk has the other processor. With two, both programs share both. */
void load_http(server_fn *serve, size_t threads) {
    struct server server = server_start(serve, (struct server_settings){.threads = (int)threads});
    if (threads == 1) bench_use_other_cpu();
    double figures[FIGURES];
    int64_t before = server_cpu_ns(&server);
    run_wrk(server.port, threads, figures);
    BENCH_CHECK(figures[ERRORS] == 0 && figures[REQUESTS] > 0);
    bench_report("server_ns", (double)(server_cpu_ns(&server) - before) / figures[REQUESTS]);
    bench_report("ns", figures[DURATION_US] * BENCH_US / figures[REQUESTS]);
    bench_report("p99_us", figures[P99_US]);
    bench_report("p999_us", figures[P999_US]);
    server_stop(&server);
}
