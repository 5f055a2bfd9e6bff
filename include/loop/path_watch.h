/* File watching: callbacks for changes to a file, a directory, or a whole tree. */
#ifndef LIBLOOP_PATH_WATCH_H
#define LIBLOOP_PATH_WATCH_H

#include <loop.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The kinds of change. Treat a change as a reason to read the file again, since it may have changed
 * further by then. Changes that are close together may be reported as one, and an entry that is
 * created and removed at once may not be reported at all. These are values, not bits. */
enum {
    LOOP_PATH_CREATED = 1, /* the name was created, or now names another file */
    LOOP_PATH_CHANGED,     /* its contents or attributes have changed */
    LOOP_PATH_REMOVED,     /* it has been deleted or moved away */
    LOOP_PATH_RESCAN,      /* changes may have been missed, so read everything again */
    LOOP_PATH_READY        /* the whole tree is now being watched */
};

/* The callback of a path watch. `name` is a path below the watched directory, or NULL for the
 * watched path itself. It is valid until the callback returns. A negative `change` is an error:
 * that path could not be watched, so changes to it may be missed from now on. */
typedef void loop_path_fn(loop_t *loop, int change, const char *name, void *arg);

/* Runs fn for changes at a path, until loop_cancel. It follows the name, not the file: the path
 * need not exist yet, and the watch continues after an editor's save, a log's rotation, or the
 * replacement of any directory or link on the path. If the path is a directory, its entries are
 * watched too, but not the contents of its subdirectories. In a forked child, every watch begins
 * with a rescan.
 *
 * Returns the watch's id. Fails with -ENOENT if the directory that would hold the path does not
 * exist. Fails with -EACCES if the path may not be read, or if it does not exist and its directory
 * may not be read. Fails with -ENOSPC or -EMFILE at the system's limit. With kqueue, each file in a
 * watched directory takes a descriptor. Fails with -ENOTSUP on a system that has neither inotify
 * nor kqueue. */
LOOP_API loop_id loop_path_watch(loop_t *loop, const char *path, loop_path_fn *fn, void *arg);

/* Like loop_path_watch, for everything below a directory. Symbolic links below it are not followed.
 * The tree is scanned on the pool, and fn receives LOOP_PATH_READY once, when no later change can
 * be missed. When a directory is created or moved in, all that it holds is reported as created.
 * When one is moved away, only its own name is reported as removed.
 *
 * `exclude` is NULL, or a list of fnmatch patterns that ends with NULL. It is copied. A path that
 * matches is not reported, and a directory that matches is not scanned. A pattern such as ".git" or
 * "*.o" matches a name at any depth. One with a slash before its end, such as "/build" or
 * "docs/out", matches the path below the directory.
 *
 * It fails as loop_path_watch does, except that it fails with -LOOP_EWATCHLIMIT at inotify's limit.
 * If a subdirectory cannot be watched, fn receives the error and its name, and the rest is still
 * watched. If several in a row fail with the same error, other than -EACCES, only the first is
 * reported. */
LOOP_API loop_id loop_path_watch_tree(loop_t *loop, const char *path, const char *const *exclude,
                                      loop_path_fn *fn, void *arg);

#ifdef __cplusplus
}
#endif

#endif
