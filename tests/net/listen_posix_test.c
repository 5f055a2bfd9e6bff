/* Listeners where, as on macOS, an accept that finds no free descriptor drops the connection. */
/* wrap: accept4 */
#include "support/net.h"

#include <sys/resource.h>

int __real_accept4(int listener, struct sockaddr *address, socklen_t *size, int flags);
int __wrap_accept4(int listener, struct sockaddr *address, socklen_t *size, int flags) {
    const int fd = __real_accept4(listener, address, size, flags);
    if (fd >= 0 || errno != EMFILE) return fd;
    struct rlimit limit;
    assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
    assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_cur + 1, limit.rlim_max}));
    close(__real_accept4(listener, address, size, flags));
    assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
    errno = EMFILE;
    return -1;
}

static void wait_out_the_limit(void *arg) {
    enum { CLIENTS = 3 };
    loop_t *loop = new_test_loop((loop_options){.virtual_time = true});
    const loop_id listener = listen_locally(loop);
    const struct pair spare = open_pipe();
    int clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++) clients[i] = client_of(loop, listener);
    struct arrivals arrivals = {0};
    assert_ok(loop_accept_start(loop, listener, count_and_close, &arrivals));
    exhaust_descriptors(0);

    assert_int_equal(wait_for(loop, loop_sleep(loop, LOOP_SEC)), 0);
    assert_int_equal(arrivals.error, -EMFILE);
    for (int i = 0; i < CLIENTS; i++) assert_false(is_readable(clients[i]));
    close_now(spare.reader);
    close_now(spare.writer);
    run_until(loop, arrivals.count == CLIENTS);
    loop_free(loop);
}

static void no_client_is_lost_at_the_descriptor_limit(void **state) {
    assert_passes_in_child(wait_out_the_limit, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {ASYNC_TEST(no_client_is_lost_at_the_descriptor_limit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
