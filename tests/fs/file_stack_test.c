/* File calls and watches work on the smallest stack that a coroutine can have. */
#include "coroutine/stack_checkers.h"
#include "support/path_watches.h"

#define AWAIT(future) assert_ok(loop_await(loop, future))

static int64_t use_files(loop_t *loop, void *arg) {
    char *text = NULL;
    char byte = 0;
    loop_path_entry *entries = NULL;
    assert_ok(loop_cancel(loop, loop_path_watch(loop, "link/b", note_change, NULL)));
    assert_ok(loop_cancel(loop, loop_path_watch_tree(loop, "link", (const char *[]){"a/*", NULL},
                                                     note_change, NULL)));
    AWAIT(loop_path_replace(loop, "link/b/f", "text", 4));
    AWAIT(loop_path_copy(loop, "link/b/f", "copy", 0));
    AWAIT(loop_path_list(loop, ".", &entries));
    AWAIT(loop_path_read(loop, "copy", &text, 100));
    free(text);
    free(entries);
    const int fd = (int)AWAIT(loop_file_open(loop, "copy", O_RDWR, 0));
    AWAIT(loop_file_write(loop, fd, "x", 1, LOOP_FILE_CURRENT));
    AWAIT(loop_file_read(loop, fd, &byte, 1, LOOP_FILE_CURRENT));
    AWAIT(loop_file_close(loop, fd));
    return byte;
}

/* A program's own frames take some of the stack. */
static int64_t use_some_of_the_stack(loop_t *loop, void *arg) {
    volatile char ballast[3000];
    ballast[0] = 0;
    return use_files(loop, arg) + ballast[0];
}

static void sixteen_kilobytes_are_enough(void **state) {
#if defined(__SANITIZE_ADDRESS__) || LOOP__HAS_FEATURE(address_sanitizer)
    skip(); /* it makes every frame several times larger */
#endif
    touch_deep("a/b/f");
    assert_ok(symlink("a", "link"));
    assert_ok(loop_set_stack_size(*state, 16384));
    assert_settles_with(*state, loop_spawn(*state, use_some_of_the_stack, NULL), 'e');
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(sixteen_kilobytes_are_enough),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
