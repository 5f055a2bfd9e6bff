/* A program that uses the core alone, built outside the checkout in each way that a user can. */
#include <loop.h>

#include <stdio.h>

static void greet(loop_t *loop, void *greeting) {
    if (loop_current() == loop) puts(greeting);
}

int main(void) {
    loop_t *loop = loop_new(NULL);
    if (loop_after(loop, LOOP_MS, greet, "the timer ran") < 0 || loop_run(loop) != 0) return 1;
    return loop_free(loop);
}
