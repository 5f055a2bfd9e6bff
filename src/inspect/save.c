/* Sends a trace to a descriptor or a file, by itself or within the page that plays it. */
#include "base/descriptor.h"
#include "inspect/trace.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int loop_trace_write(loop_t *loop, int fd, loop_trace_format format) {
    const bool as_page = format == LOOP_TRACE_HTML;
    struct loop__inspector *inspector = NULL;
    int result =
        as_page || format == LOOP_TRACE_JSON ? loop__trace_find(loop, &inspector) : -EINVAL;
    if (result < 0) return result;

    struct loop__printer printer;
    loop__printer_open(loop, &printer, fd);
    if (as_page) loop__put(&printer, (const char *)loop__viewer_head);
    result = loop__write_chrome(loop, inspector, &printer, as_page);
    if (result < 0) printer.error = result;
    if (as_page) loop__put(&printer, (const char *)loop__viewer_tail);
    return loop__printer_close(loop, &printer);
}

int loop_trace_save(loop_t *loop, const char *path) {
    const char *ending = path ? strrchr(path, '.') : NULL;
    const bool as_page = ending && strcmp(ending, ".html") == 0;
    if (!as_page && !(ending && strcmp(ending, ".json") == 0)) return -EINVAL;
    struct loop__inspector *inspector = NULL;
    int result = loop__trace_find(loop, &inspector);
    if (result < 0) return result;

    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY;
    int fd = 0;
    do fd = loop__own_descriptor(open(path, flags, 0666));
    while (fd == -EINTR);
    if (fd < 0) return fd;
    result = loop_trace_write(loop, fd, as_page ? LOOP_TRACE_HTML : LOOP_TRACE_JSON);
    /* Some file systems report a failed write only now. */
    if (close(fd) < 0 && errno != EINTR && result == 0) result = -errno;
    return result;
}
