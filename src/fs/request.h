/* A file call as a job. Each call is a function for the pool's thread, and a description of it:
 *
 *     static int64_t do_rmdir(struct loop__file_request *request) { ... request->path ... }
 *
 *     static const struct loop__file_call call = {LOOP__FILE_CALL("removing", do_rmdir)};
 *     return loop__submit_on_path(loop, &call, path, (struct loop__file_arguments){0});
 */
#ifndef LOOP_FS_REQUEST_H
#define LOOP_FS_REQUEST_H

#include "fs/disk.h"
#include "fs/order.h"

#include <string.h>

struct loop__file_arguments {
    int fd;
    int flags;
    unsigned permissions;
    int64_t offset;
    size_t size;
    union {
        const void *data;
        void *buffer;
        loop_file_info *info;
        char **text;
        loop_path_entry **entries;
        struct {
            uint32_t user, group;
        } owner;
        struct {
            int64_t accessed_ns, modified_ns;
        } times;
    };
};

struct loop__file_request {
    struct loop__job job;
    struct loop__file_arguments given;

    /* What the call makes. The program receives it after a success, and otherwise it is released.
     */
    struct {
        int fd; /* or -1 */
        char *text;
        size_t text_size; /* set only for `resume` */
        loop_path_entry *entries;
    } made;

    char path[]; /* a second path follows its NUL */
};

struct loop__file_call {
    struct loop__job_type job;
    int64_t (*run)(struct loop__file_request *request);

    /* Unless it is unordered, the call keeps its order among those on its descriptor or path. */
    enum loop__file_access access;
    enum loop__file_access source_access; /* the same, for the first of two paths */
    bool has_range;                       /* it touches only `size` bytes at `offset` */

    /* If `run` returns -EAGAIN with a descriptor made, this takes over that and the future. */
    void (*resume)(loop_t *loop, struct loop__file_request *request);
};

int64_t loop__file_request_run(struct loop__job *job);
void loop__file_request_finish(loop_t *loop, struct loop__job *job);

#define LOOP__FILE_JOB_FIELDS(text)                   \
    .operation = {.name = (text),                     \
                  .interrupt = loop__order_interrupt, \
                  .describe = loop__job_describe},    \
    .lane = LOOP_LANE_FILES, .work = loop__file_request_run, .finish = loop__file_request_finish
#define LOOP__FILE_CALL(text, function) .job = {LOOP__FILE_JOB_FIELDS(text)}, .run = (function)

/* A negative descriptor is passed on as the error, and a NULL path is -EINVAL. */
loop_future loop__submit_on_fd(loop_t *loop, const struct loop__file_call *call,
                               struct loop__file_arguments given);
loop_future loop__submit_on_path(loop_t *loop, const struct loop__file_call *call, const char *path,
                                 struct loop__file_arguments given);

/* The call's `access` is for the second path, and must be LOOP__WRITES. */
loop_future loop__submit_on_paths(loop_t *loop, const struct loop__file_call *call,
                                  const char *first, const char *second,
                                  struct loop__file_arguments given);

static inline const char *loop__second_path(const struct loop__file_request *request) {
    return request->path + strlen(request->path) + 1;
}

#endif
