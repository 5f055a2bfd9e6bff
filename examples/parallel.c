/* parallel JOBS SECONDS: runs each line of standard input with `sh -c`, JOBS at a time. A line that
 * outlasts SECONDS is ended, with all that it started. Blank lines are skipped.
 *
 * For each it prints `exit CODE: LINE`, `timeout: LINE` or `error: LINE`. As in a shell, the code
 * for a signal is 128 plus its number. */
#include <loop/coroutine.h>
#include <loop/process.h>
#include <loop/stream.h>
#include <loop/sync.h>

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct runner {
    size_t jobs;
    loop_ns limit;
    loop_id input, output, slots, group;
    char *buffer;
    size_t capacity;
};

struct job {
    const struct runner *runner;
    size_t size;
    char line[];
};

static int64_t execute(loop_t *loop, const struct job *job) {
    /* A NUL would cut the command short, and a carriage return would join two into one. */
    if (strcspn(job->line, "\r") != job->size) return -EILSEQ;
    const char *argv[] = {"sh", "-c", "--", job->line, NULL};
    const loop_process_options options = {.grouping = LOOP_PROCESS_NEW_GROUP, .grace = LOOP_SEC};
    loop_future run = loop_process_run(loop, argv, &options, NULL);
    return loop_await(loop, loop_timeout(loop, run, job->runner->limit));
}

static int64_t run_job(loop_t *loop, void *arg) {
    struct job *job = arg;
    const loop_id output = job->runner->output;
    int status = (int)execute(loop, job);
    if (status >= LOOP_PROCESS_SIGNALED) status += 128 - LOOP_PROCESS_SIGNALED;
    if (status >= 0) {
        loop_printf(loop, output, "exit %d: ", status);
    } else if (status == -ETIMEDOUT) {
        loop_printf(loop, output, "timeout: ");
    } else {
        const char *not_text = "a line holds a NUL or a carriage return; use UTF-8 and newlines";
        fprintf(stderr, "parallel: %s\n", status == -EILSEQ ? not_text : loop_strerror(status));
        loop_printf(loop, output, "error: ");
    }
    job->line[job->size] = '\n';
    loop_write(loop, output, job->line, job->size + 1);
    loop_await(loop, loop_flush(loop, output)); /* an error sticks, for run_lines to find */
    loop_semaphore_release(loop, job->runner->slots);
    free(job);
    return 0;
}

/* Starts a job for the line, less any byte order mark and line ending, once there is a slot. */
static int64_t start_job(loop_t *loop, const struct runner *runner, const char *line, size_t size) {
    const size_t mark = strncmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    line += mark;
    size -= mark;
    if (strspn(line, " \t\r\n") == size) return 0;
    size -= line[size - 1] == '\n';
    size -= line[size - 1] == '\r';

    int64_t result = loop_await(loop, loop_semaphore_acquire(loop, runner->slots));
    if (result >= 0) result = loop_await(loop, loop_drain(loop, runner->output));
    if (result < 0) return result;
    struct job *job = calloc(1, sizeof *job + size + 1);
    if (!job) return -ENOMEM;
    job->runner = runner;
    job->size = size;
    memcpy(job->line, line, size);
    result = loop_group_spawn(loop, runner->group, run_job, job);
    if (result < 0) free(job);
    return result;
}

/* A read that finds the buffer too small has consumed nothing, so it can be made again. */
static int64_t read_line(loop_t *loop, struct runner *runner) {
    for (size_t capacity = 4096;; capacity *= 2) {
        if (capacity > runner->capacity) {
            char *larger = realloc(runner->buffer, capacity);
            if (!larger) return -ENOMEM;
            runner->buffer = larger;
            runner->capacity = capacity;
        }
        loop_future line = loop_read_line(loop, runner->input, runner->buffer, capacity);
        int64_t size = loop_await(loop, line);
        if (size != -EMSGSIZE) return size;
    }
}

/* The jobs are in groups of their own, which Ctrl-C does not reach. Stopping the loop ends them. */
static void stop(loop_t *loop, int signo, void *arg) {
    (void)signo;
    (void)arg;
    loop_stop(loop);
}

static bool is_under_nohup(void) {
    struct sigaction action;
    return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static int64_t run_lines(loop_t *loop, void *arg) {
    struct runner *runner = arg;
    const int signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        if (signals[i] == SIGHUP && is_under_nohup()) continue;
        loop_id watcher = loop_signal(loop, signals[i], stop, NULL);
        if (watcher < 0) return watcher;
    }
    runner->input = loop_stream_borrow(loop, STDIN_FILENO);
    runner->output = loop_stream_borrow(loop, STDOUT_FILENO);
    runner->slots = loop_semaphore_new(loop, runner->jobs);
    runner->group = loop_group_new(loop);

    int64_t result;
    while ((result = read_line(loop, runner)) > 0) {
        result = start_job(loop, runner, runner->buffer, (size_t)result);
        if (result < 0) break;
    }
    int64_t joined = loop_await(loop, loop_group_join(loop, runner->group));
    if (result == 0) result = joined;
    return result < 0 ? result : loop_await(loop, loop_close_wait(loop, runner->output));
}

/* Gives 0 for anything but a positive number. */
static double parse(const char *text) {
    char *end;
    double number = strtod(text, &end);
    return !*end && number > 0 && number <= 1e9 ? number : 0;
}

int main(int argc, char **argv) {
    const double jobs = argc == 3 ? parse(argv[1]) : 0, seconds = argc == 3 ? parse(argv[2]) : 0;
    struct runner runner = {.jobs = (size_t)jobs, .limit = (loop_ns)(seconds * LOOP_SEC)};
    if (runner.jobs == 0 || (double)runner.jobs != jobs || runner.limit == 0) {
        fprintf(stderr, "usage: parallel JOBS SECONDS < LINES (both above 0, and JOBS whole)\n");
        return 2;
    }
    int64_t result = loop_main(NULL, run_lines, &runner);
    free(runner.buffer);
    if (result < 0) fprintf(stderr, "parallel: %s\n", loop_strerror(result));
    return result < 0;
}
