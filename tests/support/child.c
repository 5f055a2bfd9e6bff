/* Forks and reaps the tests' children. */
#include "child.h"

#include "check.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILD_LIFETIME_SECONDS = 50 };

pid_t fork_child(void) {
    assert_ok(fflush(NULL));
    pid_t child = (pid_t)assert_ok(fork());
    if (child > 0) return child;

    /* Otherwise cmocka would recover from a failure, and run the other tests in the child too. */
    if (setenv("CMOCKA_TEST_ABORT", "1", 1) != 0) abort();
    const int caught_by_cmocka[] = {SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS};
    for (size_t i = 0; i < COUNT_OF(caught_by_cmocka); i++)
        assert_true(signal(caught_by_cmocka[i], SIG_DFL) != SIG_ERR);
    alarm(CHILD_LIFETIME_SECONDS);
    return 0;
}

void fork_here(loop_t *loop, void *child) {
    (void)loop;
    *(pid_t *)child = fork_child();
}

/* A coverage build has this call, without which what ran in a child would not be counted. */
#ifdef __ELF__
__attribute__((weak)) void write_coverage(void) __asm__("__gcov_exit");
#else
static void (*const write_coverage)(void) = NULL;
#endif

bool counts_coverage(void) {
    return write_coverage != NULL;
}

void exit_child(void) {
    if (write_coverage && seteuid(getuid()) == 0) write_coverage();
    _exit(0);
}

int wait_for_child(pid_t child) {
    int status = 0;
    while (waitpid(child, &status, 0) < 0) assert_int_equal(errno, EINTR);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

int run_in_child(void (*fn)(void *arg), void *arg) {
    pid_t child = fork_child();
    if (child > 0) return wait_for_child(child);
    fn(arg);
    exit_child();
}
