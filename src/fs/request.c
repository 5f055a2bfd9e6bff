/* Submits a file call to the pool, and hands over what it made. */
#include "fs/request.h"

#include <stdlib.h>
#include <unistd.h>

static const struct loop__file_call *call_of(const struct loop__job *job) {
    return LOOP__CONTAINER_OF(job->type, const struct loop__file_call, job);
}

int64_t loop__file_request_run(struct loop__job *job) {
    return call_of(job)->run((struct loop__file_request *)job);
}

/* In a forked child, a call that succeeded may still end with -ECANCELED. */
void loop__file_request_finish(loop_t *loop, struct loop__job *job) {
    struct loop__file_request *request = (struct loop__file_request *)job;
    const bool has_fd = request->made.fd >= 0;
    loop__order_leave(loop, job);
    if (job->result == -EAGAIN && has_fd) {
        call_of(job)->resume(loop, request);
        return;
    }
    if (job->result < 0) {
        if (job->type->must_run && request->given.fd >= 0) close(request->given.fd);
        if (has_fd) close(request->made.fd);
        free(request->made.text);
        free(request->made.entries);
    } else if (request->made.text) {
        *request->given.text = request->made.text;
    } else if (request->made.entries) {
        *request->given.entries = request->made.entries;
    }
    loop__settle_holding(loop, job->future, job->result,
                         has_fd ? LOOP__HOLDS_DESCRIPTOR : LOOP__HOLDS_NOTHING);
}

static struct loop__file_claim claim_on_fd(const struct loop__file_call *call,
                                           const struct loop__file_arguments *given) {
    struct loop__file_claim claim = {call->access, loop__key_of_fd(given->fd), 0, INT64_MAX};
    if (call->has_range && given->offset == LOOP_FILE_CURRENT) {
        claim.access = LOOP__WRITES; /* even a read moves the descriptor's offset */
    } else if (call->has_range) {
        claim.start = given->offset;
        claim.end = given->offset + (int64_t)given->size;
    }
    return claim;
}

static struct loop__file_claim claim_on_path(enum loop__file_access access, const char *path) {
    const uint64_t key = access == LOOP__UNORDERED ? 0 : loop__key_of_path(path);
    return (struct loop__file_claim){access, key, 0, INT64_MAX};
}

static loop_future submit(loop_t *loop, const struct loop__file_call *call,
                          const struct loop__file_claim claims[LOOP__MOST_CLAIMS],
                          const char *first, const char *second,
                          const struct loop__file_arguments *given) {
    const size_t first_size = strnlen(first, PATH_MAX) + 1;
    const size_t second_size = strnlen(second, PATH_MAX) + 1;
    if (first_size > PATH_MAX || second_size > PATH_MAX) return loop__failed(-ENAMETOOLONG);

    struct loop__job *job = NULL;
    const size_t size = sizeof(struct loop__file_request) + first_size + second_size;
    const int result = loop__order_job_new(loop, &call->job, size, claims, &job);
    if (result < 0) return loop__failed(result);
    struct loop__file_request *request = (struct loop__file_request *)job;
    request->given = *given;
    request->made.fd = -1;
    request->made.text = NULL;
    request->made.entries = NULL;
    memcpy(request->path, first, first_size);
    memcpy(request->path + first_size, second, second_size);
    return loop__order_start(loop, job);
}

loop_future loop__submit_on_fd(loop_t *loop, const struct loop__file_call *call,
                               struct loop__file_arguments given) {
    if (given.fd < 0) return loop__failed(given.fd);
    const struct loop__file_claim claims[LOOP__MOST_CLAIMS] = {claim_on_fd(call, &given)};
    return submit(loop, call, claims, "", "", &given);
}

loop_future loop__submit_on_path(loop_t *loop, const struct loop__file_call *call, const char *path,
                                 struct loop__file_arguments given) {
    if (!path) return loop__failed(-EINVAL);
    const struct loop__file_claim claims[LOOP__MOST_CLAIMS] = {claim_on_path(call->access, path)};
    return submit(loop, call, claims, path, "", &given);
}

loop_future loop__submit_on_paths(loop_t *loop, const struct loop__file_call *call,
                                  const char *first, const char *second,
                                  struct loop__file_arguments given) {
    if (!first || !second) return loop__failed(-EINVAL);
    struct loop__file_claim claims[LOOP__MOST_CLAIMS] = {claim_on_path(call->source_access, first),
                                                         claim_on_path(call->access, second)};
    /* With two tickets in one queue, the call would wait for itself. */
    if (claims[0].key == claims[1].key) claims[0].access = LOOP__UNORDERED;
    return submit(loop, call, claims, first, second, &given);
}
