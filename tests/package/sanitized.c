/* Built with AddressSanitizer, and linked with a library that was not. Both of these steps make the
 * sanitizer act on the stack that it takes to be in use. */
#include <loop/coroutine.h>
#include <loop/process.h>

#include <setjmp.h>

static int64_t start(loop_t *loop, void *arg) {
    (void)arg;
    static jmp_buf place;
    if (!setjmp(place)) longjmp(place, 1);
    const loop_id child = loop_process_start(loop, (const char *[]){"true", NULL}, NULL, NULL);
    return loop_await(loop, loop_process_wait(loop, child));
}

int main(void) {
    return loop_main(NULL, start, NULL) != 0;
}
