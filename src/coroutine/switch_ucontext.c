/* The stack switch for any processor, at the price of two system calls. */
#ifdef __APPLE__
#define _XOPEN_SOURCE 700
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#endif

#include "coroutine/switch.h"

#ifdef LOOP__SWITCH_BY_UCONTEXT

#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

/* makecontext cannot portably pass a pointer. */
static _Thread_local const struct loop__context *entering;

static void begin(void) {
    entering->start(entering->arg);
}

void loop__context_init(struct loop__context *context, char *bottom, char *top,
                        loop__start_fn *start, void *arg) {
    context->start = start;
    context->arg = arg;
    getcontext(&context->registers);
    context->registers.uc_link = NULL;
    context->registers.uc_stack.ss_sp = bottom;
    context->registers.uc_stack.ss_size = (size_t)(top - bottom);
    makecontext(&context->registers, begin, 0);
}

int64_t loop__switch(struct loop__context *from, struct loop__context *to, int64_t value) {
    pthread_sigmask(SIG_BLOCK, NULL, &to->registers.uc_sigmask);
    to->value = value;
    entering = to;
    swapcontext(&from->registers, &to->registers);
    return from->value;
}

#endif
