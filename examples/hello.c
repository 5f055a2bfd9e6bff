/* Counts down with a repeating timer. The loop ends by itself once the timer is cancelled. */
#include <loop.h>

#include <errno.h>
#include <stdio.h>

static void count_down(loop_t *loop, void *arg) {
    int *left = arg;
    if (*left > 0) {
        printf("%d...\n", (*left)--);
    } else {
        puts("Hello, loop!");
        loop_cancel(loop, loop_self(loop));
    }
}

int main(void) {
    int left = 3;
    loop_t *loop = loop_new(NULL);
    int64_t result = loop ? loop_every(loop, 100 * LOOP_MS, count_down, &left) : -errno;
    if (result >= 0) result = loop_run(loop);
    if (result < 0) fprintf(stderr, "hello: %s\n", loop_strerror(result));
    loop_free(loop);
    return result < 0;
}
