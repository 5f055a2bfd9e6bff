/* Finds names for what has run or waits. */
#include "inspect/inspector.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const struct loop__description loop__blank_description = {.deadline = LOOP__NO_TIME, .fd = -1};

/* Some systems' dladdr returns the nearest symbol, which for a static function is another's. */
static void name_function(void (*fn)(void), char name[LOOP_LABEL_SIZE]) {
    const union {
        void (*fn)(void);
        void *pointer;
    } code = {fn};
    Dl_info info = {0};
    if (!dladdr(code.pointer, &info)) info = (Dl_info){0};
    if (info.dli_sname && info.dli_saddr == code.pointer) {
        snprintf(name, LOOP_LABEL_SIZE, "%s", info.dli_sname);
        return;
    }

    const char *path = info.dli_fname ? info.dli_fname : "";
    const char *slash = strrchr(path, '/');
    snprintf(name, LOOP_LABEL_SIZE, "%.200s%s0x%" PRIxPTR, slash ? slash + 1 : path,
             *path ? "+" : "", loop__offset_in_file((uintptr_t)fn, (uintptr_t)info.dli_fbase));
}

const char *loop__name_of(const struct loop__inspector *inspector,
                          const struct loop__subject *subject, struct loop__name *buffer) {
    const char *label = loop__label_of(inspector, subject);
    if (label) return label;
    if (!subject->fn) return subject->activity ? subject->activity : subject->kind;
    if (buffer->fn != subject->fn) name_function(subject->fn, buffer->text);
    buffer->fn = subject->fn;
    return buffer->text;
}
