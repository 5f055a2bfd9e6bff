/* A program that links the whole core and no harness, and reports the size of its own code. */
#include <loop.h>

#include <stdio.h>

/* The linker puts these at either end of the code. */
extern const char _init[], etext[];

typedef void any_fn(void);

static any_fn *const volatile core[] = {
    (any_fn *)loop_new,         (any_fn *)loop_free,       (any_fn *)loop_run,
    (any_fn *)loop_run_once,    (any_fn *)loop_run_for,    (any_fn *)loop_task,
    (any_fn *)loop_post,        (any_fn *)loop_after,      (any_fn *)loop_every,
    (any_fn *)loop_frame,       (any_fn *)loop_watch,      (any_fn *)loop_signal,
    (any_fn *)loop_before_wait, (any_fn *)loop_cancel,     (any_fn *)loop_fd,
    (any_fn *)loop_strerror,    (any_fn *)loop_reschedule,
};

int main(int argc, char **argv) {
    (void)argv;
#ifndef BENCH_SHARED
    if (argc == 1) puts("code_size");
#endif
    if (argc > 1) printf("bytes %zu\n", (size_t)((uintptr_t)etext - (uintptr_t)_init));
    return core[0] == NULL;
}
