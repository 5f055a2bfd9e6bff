/* Writes text, numbers and other people's strings to a descriptor. */
#include "inspect/printer.h"

#include "base/compiler.h"
#include "base/sigpipe.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum { BUFFER_SIZE = 32 << 10, NAMES_KEPT = 61 };

struct loop__printer_memory {
    struct loop__name names[NAMES_KEPT]; /* by their functions' addresses */
    char buffer[BUFFER_SIZE];
};

void loop__printer_init(struct loop__printer *printer, int fd) {
    *printer = (struct loop__printer){
        .fd = fd, .buffer = printer->small_buffer, .size = sizeof printer->small_buffer};
}

void loop__printer_open(const loop_t *loop, struct loop__printer *printer, int fd) {
    loop__printer_init(printer, fd);
    printer->memory = loop__allocate_zeroed(loop__allocator_of(loop), sizeof *printer->memory);
    if (!printer->memory) return;
    printer->buffer = printer->memory->buffer;
    printer->size = BUFFER_SIZE;
}

int loop__printer_close(const loop_t *loop, struct loop__printer *printer) {
    loop__printer_flush(printer);
    loop__memory_free(loop, printer->memory);
    return printer->error;
}

const char *loop__printer_name(struct loop__printer *printer,
                               const struct loop__inspector *inspector,
                               const struct loop__subject *subject) {
    const size_t place = (uintptr_t)subject->fn % NAMES_KEPT;
    return loop__name_of(inspector, subject,
                         printer->memory ? &printer->memory->names[place] : &printer->name);
}

static int write_all(int fd, const char *data, size_t size) {
    while (size > 0) {
        const ssize_t written = write(fd, data, size);
        if (written > 0) {
            data += written;
            size -= (size_t)written;
        } else if (written == 0) {
            return -EIO;
        } else if (errno == EAGAIN) {
            struct pollfd room = {.fd = fd, .events = POLLOUT};
            if (poll(&room, 1, -1) < 0 && errno != EINTR) return -errno;
        } else if (errno != EINTR) {
            return -errno;
        }
    }
    return 0;
}

int loop__printer_flush(struct loop__printer *printer) {
    if (!printer->error) {
        struct loop__sigpipe_guard guard;
        loop__sigpipe_block(&guard, printer->fd);
        printer->error = write_all(printer->fd, printer->buffer, printer->used);
        loop__sigpipe_unblock(&guard, printer->error < 0);
    }
    printer->used = 0;
    return printer->error;
}

void loop__put_slowly(struct loop__printer *printer, const char *data, size_t size) {
    for (size_t part = 0; size > 0; data += part, size -= part) {
        loop__printer_flush(printer);
        part = size < printer->size ? size : printer->size;
        memcpy(printer->buffer, data, part);
        printer->used = part;
    }
}

static void put_byte(struct loop__printer *printer, char byte) {
    loop__put_bytes(printer, &byte, 1);
}

/* ---- Numbers ---- */

/* Inlined, it divides by a constant. */
static LOOP__ALWAYS_INLINE void put_digits(struct loop__printer *printer, uint64_t value,
                                           unsigned base, size_t width) {
    char digits[20];
    size_t count = 0;
    for (; value > 0 || count < width; value /= base) {
        digits[sizeof digits - ++count] = "0123456789abcdef"[value % base];
    }
    loop__put_bytes(printer, digits + sizeof digits - count, count);
}

/* Writes the sign, if there is one, and returns the magnitude. */
static uint64_t put_sign(struct loop__printer *printer, int64_t value) {
    if (value >= 0) return (uint64_t)value;
    put_byte(printer, '-');
    return -(uint64_t)value;
}

void loop__put_integer(struct loop__printer *printer, int64_t value) {
    put_digits(printer, put_sign(printer, value), 10, 1);
}

void loop__put_thousandths(struct loop__printer *printer, int64_t value) {
    const uint64_t magnitude = put_sign(printer, value);
    put_digits(printer, magnitude / 1000, 10, 1);
    put_byte(printer, '.');
    put_digits(printer, magnitude % 1000, 10, 3);
}

void loop__put_duration(struct loop__printer *printer, loop_ns duration) {
    static const char *const units[] = {" ns", " us", " ms", " s"};
    size_t unit = 0;
    loop_ns scale = 1;
    for (; unit < 3 && duration >= 1000 * scale; unit++) scale *= 1000;

    const loop_ns whole = duration / scale, tenths = duration % scale * 10 / scale;
    loop__put_integer(printer, whole);
    if (whole < 100 && tenths > 0) {
        put_byte(printer, '.');
        loop__put_integer(printer, tenths);
    }
    loop__put(printer, units[unit]);
}

/* ---- Strings ---- */

/* Returns the length of the UTF-8 sequence that text begins with, and its code point, or 0. */
static size_t decode(const unsigned char *text, uint32_t *point) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *point = *text;
    if (*text < 0x80) return 1;
    if (*text < 0xC0 || *text >= 0xF8) return 0;

    const size_t length = *text < 0xE0 ? 2 : *text < 0xF0 ? 3 : 4;
    *point &= 0x7FU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80) return 0;
        *point = *point << 6 | (text[i] & 0x3FU);
    }
    const bool is_surrogate = *point >= 0xD800 && *point <= 0xDFFF;
    return *point < least[length] || *point > 0x10FFFF || is_surrogate ? 0 : length;
}

/* The C0 and C1 controls, and those that break a line or turn its direction. */
static bool is_control(uint32_t point) {
    return point < 0x20 || (point >= 0x7F && point < 0xA0) ||
           (point >= 0x2028 && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
}

/* Writes the ordinary ASCII that text begins with, and returns the rest. */
static const char *put_plain(struct loop__printer *printer, const char *text) {
    const char *end = text;
    while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\' && *end != '<') end++;
    loop__put_bytes(printer, text, (size_t)(end - text));
    return end;
}

static void put_string(struct loop__printer *printer, const char *text, bool json) {
    put_byte(printer, '"');
    while (*(text = put_plain(printer, text))) {
        uint32_t point = 0;
        const size_t length = decode((const unsigned char *)text, &point);
        if (length == 0) {
            loop__put(printer, json ? "\\u" : "\\x");
            put_digits(printer, json ? 0xFFFD : (unsigned char)*text, 16, 2);
        } else if (is_control(point) || (json && point == '<')) {
            loop__put(printer, "\\u");
            put_digits(printer, point, 16, 4);
        } else {
            if (point == '"' || point == '\\') put_byte(printer, '\\');
            loop__put_bytes(printer, text, length);
        }
        text += length > 0 ? length : 1;
    }
    put_byte(printer, '"');
}

void loop__put_json_string(struct loop__printer *printer, const char *text) {
    put_string(printer, text, true);
}

void loop__put_quoted(struct loop__printer *printer, const char *text) {
    put_string(printer, text, false);
}
