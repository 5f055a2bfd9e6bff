/* Reading and writing addresses with their ports. */
#include "addresses.h"

#include <string.h>

static const char *address_text;

static void parse_one(size_t size) {
    if (parse(address_text) == PORT) done += size;
}

static void format_one(size_t size) {
    char text[TEXT_SIZE];
    format(text);
    if (strcmp(text, address_text) == 0) done += size;
}

static void repeat_for_version(void (*step)(size_t size), size_t version) {
    address_text = version == 4 ? "192.0.2.146:8443" : "[2001:db8:85a3::8a2e:370:7334]:8443";
    parse(address_text);
    repeat(step, 1, 1000);
}

BENCH_WORKLOAD(parse) {
    repeat_for_version(parse_one, size);
}

BENCH_WORKLOAD(format) {
    repeat_for_version(format_one, size);
}
