/* The libcurl adapter does not block the loop on a name look-up. */
#include "support/futures.h"

#include <loop/adapters/curl.h>
#include <netdb.h>
#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

enum { PATIENCE_MS = 10000 };

static int started[2], released[2];
static atomic_int finished;

/* This replaces libc's resolver for libcurl. It fails once the test releases it. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found) {
    char byte = 0;
    struct pollfd release = {.fd = released[0], .events = POLLIN};
    const bool in_time = write(started[1], &byte, 1) == 1 && poll(&release, 1, PATIENCE_MS) == 1 &&
                         read(released[0], &byte, 1) == 1;
    finished++;
    return in_time ? EAI_NONAME : EAI_FAIL;
}

struct slow_transfer {
    loop_curl curl;
    loop_curl_transfer transfer;
};

static loop_future start(loop_t *loop, struct slow_transfer *slow, long timeout_ms) {
    finished = 0;
    loop_curl_attach(&slow->curl, loop, curl_multi_init());
    CURL *easy = curl_easy_init();
    curl_easy_setopt(easy, CURLOPT_URL, "http://slow.invalid/");
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, timeout_ms);
    slow->transfer = (loop_curl_transfer){.curl = &slow->curl, .easy = easy};
    const loop_future done = loop_curl_perform(&slow->transfer);

    char byte = 0;
    assert_true(result_of(loop, loop_wait_fd(loop, started[0], LOOP_READ)) > 0);
    assert_int_equal(read(started[0], &byte, 1), 1);
    return done;
}

static void finish_before_the_resolver(const struct slow_transfer *slow, int descriptors) {
    curl_easy_cleanup(slow->transfer.easy);
    curl_multi_cleanup(slow->curl.multi);
    assert_int_equal(finished, 0);

    /* The resolver's thread closes its own descriptor as it ends. */
    assert_int_equal(write(released[1], "", 1), 1);
    for (int ms = 0; ms < PATIENCE_MS; ms++) {
        if (finished && current_holdings().descriptors == descriptors) break;
        stall(LOOP_MS);
    }
    assert_int_equal(current_holdings().descriptors, descriptors);
}

static void an_interrupt_does_not_wait_for_the_resolver(void **state) {
    loop_t *loop = *state;
    const int descriptors = current_holdings().descriptors;
    struct slow_transfer slow;
    const loop_future done = start(loop, &slow, 0);
    assert_int_equal(result_of(loop, loop_timeout(loop, done, LOOP_MS)), -ETIMEDOUT);
    finish_before_the_resolver(&slow, descriptors);
}

static void a_timeout_of_libcurl_does_not_wait_for_the_resolver(void **state) {
    loop_t *loop = *state;
    const int descriptors = current_holdings().descriptors;
    struct slow_transfer slow;
    assert_int_equal(result_of(loop, start(loop, &slow, 300)), CURLE_OPERATION_TIMEDOUT);
    finish_before_the_resolver(&slow, descriptors);
}

int main(void) {
    /* With c-ares, libcurl would not call the getaddrinfo above. */
    const curl_version_info_data *version = curl_version_info(CURLVERSION_NOW);
    if (version->ares || !(version->features & CURL_VERSION_ASYNCHDNS)) return 77;
    if (pipe(started) < 0 || pipe(released) < 0 || curl_global_init(CURL_GLOBAL_DEFAULT)) return 1;
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(an_interrupt_does_not_wait_for_the_resolver),
        REAL_TIME_TEST(a_timeout_of_libcurl_does_not_wait_for_the_resolver),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    curl_global_cleanup();
    return failures;
}
