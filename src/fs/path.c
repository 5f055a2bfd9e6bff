/* The file calls that take a path, except for loop_file_open and loop_path_read. */
#include "base/descriptor.h"
#include "fs/request.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* ---- Attributes ---- */

static int64_t do_stat(struct loop__file_request *request) {
    struct stat status;
    return loop__fill_info(request->given.info, &status, stat(request->path, &status));
}

loop_future loop_path_stat(loop_t *loop, const char *path, loop_file_info *info) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("examining a path", do_stat)};
    return loop__submit_on_path(loop, &call, info ? path : NULL,
                                (struct loop__file_arguments){.info = info});
}

static int64_t do_lstat(struct loop__file_request *request) {
    struct stat status;
    return loop__fill_info(request->given.info, &status, lstat(request->path, &status));
}

loop_future loop_path_lstat(loop_t *loop, const char *path, loop_file_info *info) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("examining a link", do_lstat)};
    return loop__submit_on_path(loop, &call, info ? path : NULL,
                                (struct loop__file_arguments){.info = info});
}

static int64_t do_chmod(struct loop__file_request *request) {
    return loop__checked(chmod(request->path, (mode_t)request->given.permissions));
}

loop_future loop_path_chmod(loop_t *loop, const char *path, unsigned permissions) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("changing permissions", do_chmod),
                                                .access = LOOP__WRITES};
    return loop__submit_on_path(loop, &call, path,
                                (struct loop__file_arguments){.permissions = permissions});
}

static int64_t do_chown(struct loop__file_request *request) {
    return loop__checked(
        chown(request->path, request->given.owner.user, request->given.owner.group));
}

loop_future loop_path_chown(loop_t *loop, const char *path, uint32_t user, uint32_t group) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("changing an owner", do_chown),
                                                .access = LOOP__WRITES};
    return loop__submit_on_path(loop, &call, path,
                                (struct loop__file_arguments){.owner = {user, group}});
}

static int64_t do_utime(struct loop__file_request *request) {
    return loop__disk_set_times(AT_FDCWD, request->path, request->given.times.accessed_ns,
                                request->given.times.modified_ns);
}

loop_future loop_path_utime(loop_t *loop, const char *path, int64_t accessed_ns,
                            int64_t modified_ns) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("changing times", do_utime),
                                                .access = LOOP__WRITES};
    return loop__submit_on_path(loop, &call, path,
                                (struct loop__file_arguments){.times = {accessed_ns, modified_ns}});
}

/* ---- Names ---- */

static int64_t do_rename(struct loop__file_request *request) {
    return loop__checked(rename(request->path, loop__second_path(request)));
}

loop_future loop_path_rename(loop_t *loop, const char *from, const char *to) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("renaming a file", do_rename),
                                                .source_access = LOOP__WRITES,
                                                .access = LOOP__WRITES};
    return loop__submit_on_paths(loop, &call, from, to, (struct loop__file_arguments){0});
}

/* Systems differ on whether `link` follows a symbolic link. This never does. */
static int64_t do_link(struct loop__file_request *request) {
    return loop__checked(linkat(AT_FDCWD, request->path, AT_FDCWD, loop__second_path(request), 0));
}

loop_future loop_path_link(loop_t *loop, const char *from, const char *to) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("making a hard link", do_link),
                                                .source_access = LOOP__READS,
                                                .access = LOOP__WRITES};
    return loop__submit_on_paths(loop, &call, from, to, (struct loop__file_arguments){0});
}

static int64_t do_symlink(struct loop__file_request *request) {
    return loop__checked(symlink(request->path, loop__second_path(request)));
}

loop_future loop_path_symlink(loop_t *loop, const char *target, const char *path) {
    static const struct loop__file_call call = {
        LOOP__FILE_CALL("making a symbolic link", do_symlink), .access = LOOP__WRITES};
    return loop__submit_on_paths(loop, &call, target, path, (struct loop__file_arguments){0});
}

static int64_t do_unlink(struct loop__file_request *request) {
    return loop__checked(unlink(request->path));
}

loop_future loop_path_unlink(loop_t *loop, const char *path) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("removing a file", do_unlink),
                                                .access = LOOP__WRITES};
    return loop__submit_on_path(loop, &call, path, (struct loop__file_arguments){0});
}

static int64_t do_mkdir(struct loop__file_request *request) {
    return loop__checked(mkdir(request->path, (mode_t)request->given.permissions));
}

loop_future loop_path_mkdir(loop_t *loop, const char *path, unsigned permissions) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("making a directory", do_mkdir),
                                                .access = LOOP__WRITES};
    return loop__submit_on_path(loop, &call, path,
                                (struct loop__file_arguments){.permissions = permissions});
}

static int64_t do_rmdir(struct loop__file_request *request) {
    return loop__checked(rmdir(request->path));
}

loop_future loop_path_rmdir(loop_t *loop, const char *path) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("removing a directory", do_rmdir),
                                                .access = LOOP__WRITES};
    return loop__submit_on_path(loop, &call, path, (struct loop__file_arguments){0});
}

/* ---- Calls that make a string ---- */

static loop_future submit_for_text(loop_t *loop, const struct loop__file_call *call,
                                   const char *path, char **text) {
    if (text) *text = NULL;
    return loop__submit_on_path(loop, call, text ? path : NULL,
                                (struct loop__file_arguments){.text = text});
}

static int64_t make_text(struct loop__file_request *request, const char *text, size_t length) {
    request->made.text = malloc(length + 1);
    if (!request->made.text) return -ENOMEM;
    memcpy(request->made.text, text, length);
    request->made.text[length] = '\0';
    return (int64_t)length;
}

static int64_t do_readlink(struct loop__file_request *request) {
    char target[PATH_MAX];
    const ssize_t length = readlinkat(AT_FDCWD, request->path, target, sizeof target);
    if (length < 0) return -errno;
    return length < PATH_MAX ? make_text(request, target, (size_t)length) : -ENAMETOOLONG;
}

loop_future loop_path_readlink(loop_t *loop, const char *path, char **target) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("reading a link", do_readlink)};
    return submit_for_text(loop, &call, path, target);
}

static int64_t do_realpath(struct loop__file_request *request) {
    char resolved[PATH_MAX];
    return realpath(request->path, resolved) ? make_text(request, resolved, strlen(resolved))
                                             : -errno;
}

loop_future loop_path_realpath(loop_t *loop, const char *path, char **resolved) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("resolving a path", do_realpath)};
    return submit_for_text(loop, &call, path, resolved);
}

/* Some systems accept a pattern with no X's, and then use it as it is. */
static int64_t copy_pattern(struct loop__file_request *request) {
    static const char suffix[] = "XXXXXX";
    const size_t length = strlen(request->path);
    if (length < strlen(suffix) || strcmp(request->path + length - strlen(suffix), suffix) != 0)
        return -EINVAL;
    return make_text(request, request->path, length);
}

static int64_t do_mkstemp(struct loop__file_request *request) {
    const int64_t result = copy_pattern(request);
    if (result < 0) return result;
    const int fd = mkostemp(request->made.text, O_CLOEXEC);
    request->made.fd = loop__own_descriptor(fd);
    if (fd >= 0 && request->made.fd < 0) unlink(request->made.text);
    return request->made.fd;
}

loop_future loop_path_mkstemp(loop_t *loop, const char *pattern, char **path) {
    static const struct loop__file_call call = {
        LOOP__FILE_CALL("making a temporary file", do_mkstemp)};
    return submit_for_text(loop, &call, pattern, path);
}

static int64_t do_mkdtemp(struct loop__file_request *request) {
    const int64_t result = copy_pattern(request);
    if (result < 0) return result;
    return mkdtemp(request->made.text) ? 0 : -errno;
}

loop_future loop_path_mkdtemp(loop_t *loop, const char *pattern, char **path) {
    static const struct loop__file_call call = {
        LOOP__FILE_CALL("making a temporary directory", do_mkdtemp)};
    return submit_for_text(loop, &call, pattern, path);
}

/* ---- Whole files and directories, each in one trip to the pool ---- */

static int64_t do_list(struct loop__file_request *request) {
    return loop__disk_list(AT_FDCWD, request->path, LOOP__LIST_ALL, &request->made.entries);
}

loop_future loop_path_list(loop_t *loop, const char *path, loop_path_entry **entries) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("listing a directory", do_list)};
    if (entries) *entries = NULL;
    return loop__submit_on_path(loop, &call, entries ? path : NULL,
                                (struct loop__file_arguments){.entries = entries});
}

static int64_t do_replace(struct loop__file_request *request) {
    return loop__disk_replace(request->path, request->given.data, request->given.size);
}

loop_future loop_path_replace(loop_t *loop, const char *path, const void *data, size_t size) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("replacing a file", do_replace),
                                                .access = LOOP__WRITES};
    return loop__submit_on_path(loop, &call, data || !size ? path : NULL,
                                (struct loop__file_arguments){.data = data, .size = size});
}

static int64_t do_copy(struct loop__file_request *request) {
    return loop__disk_copy(request->path, loop__second_path(request),
                           request->given.flags & LOOP_COPY_EXCLUSIVE);
}

loop_future loop_path_copy(loop_t *loop, const char *from, const char *to, int flags) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("copying a file", do_copy),
                                                .source_access = LOOP__READS,
                                                .access = LOOP__WRITES};
    if (flags & ~LOOP_COPY_EXCLUSIVE) return loop__failed(-EINVAL);
    return loop__submit_on_paths(loop, &call, from, to,
                                 (struct loop__file_arguments){.flags = flags});
}
