/* Buffered text on its way to a descriptor. The first error sticks, and silences what follows. */
#ifndef LOOP_PRINTER_H
#define LOOP_PRINTER_H

#include "inspect/inspector.h"

#include <string.h>

/* It is small enough for the smallest coroutine's stack. */
struct loop__printer {
    int fd;
    int error;
    char *buffer;
    size_t size, used;
    struct loop__printer_memory *memory; /* or NULL */

    /* These serve when it has no memory. */
    struct loop__name name;
    char small_buffer[512];
};

/* Sets it up for a short text. It needs no memory, and no call of loop__printer_close. */
void loop__printer_init(struct loop__printer *printer, int fd);

/* Sets it up for a long text. Without memory it is only slower. */
void loop__printer_open(const loop_t *loop, struct loop__printer *printer, int fd);

/* Flushes it and frees its memory. Returns the first error, or 0. */
int loop__printer_close(const loop_t *loop, struct loop__printer *printer);

/* Like loop__name_of. The name is valid until the next call. */
const char *loop__printer_name(struct loop__printer *printer,
                               const struct loop__inspector *inspector,
                               const struct loop__subject *subject);

void loop__put_slowly(struct loop__printer *printer, const char *data, size_t size);

static inline void loop__put_bytes(struct loop__printer *printer, const char *data, size_t size) {
    const size_t used = printer->used;
    if (size > printer->size - used) {
        loop__put_slowly(printer, data, size);
        return;
    }
    memcpy(printer->buffer + used, data, size);
    printer->used = used + size;
}

/* For a literal, this is a few moves. */
static inline void loop__put(struct loop__printer *printer, const char *text) {
    loop__put_bytes(printer, text, strlen(text));
}

void loop__put_integer(struct loop__printer *printer, int64_t value);

/* Writes value / 1000, exactly, and whatever the locale. */
void loop__put_thousandths(struct loop__printer *printer, int64_t value);

/* Writes a duration for people to read: "250 ms". */
void loop__put_duration(struct loop__printer *printer, loop_ns duration);

/* Writes any bytes as a JSON string that is safe within a page's script. */
void loop__put_json_string(struct loop__printer *printer, const char *text);

/* Writes any bytes in quotes, on one line, and with nothing that a terminal would act on. */
void loop__put_quoted(struct loop__printer *printer, const char *text);

/* Writes what is in the buffer. Returns the first error, or 0. */
int loop__printer_flush(struct loop__printer *printer);

#endif
