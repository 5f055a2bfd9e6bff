/* Fetches URLs with libcurl, all at once, and prints each one's status and size as it ends.
 * Try `fetch http://localhost:8080/{1..1000}`. */
#include <loop/adapters/curl.h>
#include <loop/coroutine.h>

#include <signal.h>
#include <stdio.h>

struct batch {
    loop_curl curl;
    char **next_url;
    int failures;
};

static size_t count_bytes(char *data, size_t size, size_t count, void *total) {
    (void)data;
    *(uint64_t *)total += size * count;
    return size * count;
}

static int64_t fetch(loop_t *loop, void *arg) {
    struct batch *batch = arg;
    const char *url = *batch->next_url++;
    uint64_t size = 0;
    long status = 0;

    loop_curl_transfer transfer = {.curl = &batch->curl, .easy = curl_easy_init()};
    int64_t result = -ENOMEM;
    if (transfer.easy) {
        curl_easy_setopt(transfer.easy, CURLOPT_URL, url);
        curl_easy_setopt(transfer.easy, CURLOPT_WRITEFUNCTION, count_bytes);
        curl_easy_setopt(transfer.easy, CURLOPT_WRITEDATA, &size);
        result = loop_await(loop, loop_timeout(loop, loop_curl_perform(&transfer), 60 * LOOP_SEC));
        curl_easy_getinfo(transfer.easy, CURLINFO_RESPONSE_CODE, &status);
        curl_easy_cleanup(transfer.easy);
    }

    if (result == 0) {
        printf("%ld %ju %s\n", status, (uintmax_t)size, url);
        return 0;
    }
    const char *why = result < 0 ? loop_strerror(result) : curl_easy_strerror((CURLcode)result);
    fprintf(stderr, "fetch: %s: %s\n", url, why);
    batch->failures++;
    return 0;
}

static int64_t fetch_all(loop_t *loop, void *arg) {
    struct batch *batch = arg;
    CURLM *multi = curl_multi_init();
    if (!multi) return -ENOMEM;
    loop_curl_attach(&batch->curl, loop, multi);

    loop_id group = loop_group_new(loop);
    int64_t result = loop_stop_on_signal(loop, SIGINT);
    for (char **url = batch->next_url; *url && result >= 0; url++)
        result = loop_group_spawn(loop, group, fetch, batch);
    int64_t joined = loop_await(loop, loop_group_join(loop, group));

    curl_multi_cleanup(multi);
    return result < 0 ? result : joined;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("usage: fetch URL...\n", stderr);
        return 2;
    }
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        fputs("fetch: libcurl cannot start\n", stderr);
        return 1;
    }
    struct batch batch = {.next_url = argv + 1};
    int64_t result = loop_main(NULL, fetch_all, &batch);
    if (result >= 0 && (fflush(stdout) || ferror(stdout))) result = -EIO;
    if (result < 0) fprintf(stderr, "fetch: %s\n", loop_strerror(result));
    curl_global_cleanup();
    return result < 0 || batch.failures > 0;
}
