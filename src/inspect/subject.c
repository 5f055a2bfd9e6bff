/* Asks objects what they are, and finds names for them. */
#include "inspect/inspector.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static struct loop__description ask(const loop_t *loop, const struct loop__object *object,
                                    void (*visit)(void *, const struct loop__object *),
                                    void *context) {
    const struct loop__kind *kind = loop->kinds[object->tag];
    struct loop__description description = {.kind = kind->name,
                                            .deadline = LOOP__NO_TIME,
                                            .fd = -1,
                                            .on_awaited = visit,
                                            .context = context};
    if (kind->describe) kind->describe(loop, object, &description);
    return description;
}

struct loop__description loop__describe(const loop_t *loop, const struct loop__object *object) {
    return ask(loop, object, NULL, NULL);
}

void loop__each_awaited(const loop_t *loop, const struct loop__object *object,
                        void (*visit)(void *context, const struct loop__object *awaited),
                        void *context) {
    ask(loop, object, visit, context);
}

/* Some systems' dladdr gives the nearest symbol, which for a static function is another's. */
static void name_function(void (*fn)(void), struct loop__name *name) {
    const union {
        void (*fn)(void);
        void *pointer;
    } code = {fn};
    Dl_info info = {0};
    if (!dladdr(code.pointer, &info)) info = (Dl_info){0};
    if (info.dli_sname && info.dli_saddr == code.pointer) {
        snprintf(name->text, sizeof name->text, "%s", info.dli_sname);
        return;
    }

    const char *path = info.dli_fname ? info.dli_fname : "";
    const char *slash = strrchr(path, '/');
    snprintf(name->text, sizeof name->text, "%.200s%s0x%" PRIxPTR, slash ? slash + 1 : path,
             *path ? "+" : "", loop__offset_in_file((uintptr_t)fn, (uintptr_t)info.dli_fbase));
}

const char *loop__plain_name(const struct loop__subject *subject, struct loop__name *room) {
    if (!subject->fn) return subject->activity ? subject->activity : subject->kind;
    name_function(subject->fn, room);
    return room->text;
}

const char *loop__name_of(const struct loop__labels *labels, const struct loop__subject *subject,
                          struct loop__name *room) {
    const char *label = loop__label_of(labels, subject);
    return label ? label : loop__plain_name(subject, room);
}
