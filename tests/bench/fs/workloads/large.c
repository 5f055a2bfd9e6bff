/* The workloads whose calls may be long, where it cannot matter how their results are taken. */
#include "large.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static int64_t expected;

static void repeat(struct lane *lane) {
    BENCH_CHECK(!lane->made || lane->result == expected);
}

BENCH_WORKLOAD(read_much_at) {
    transfer(READ, size);
}

BENCH_WORKLOAD(write_at) {
    transfer(WRITE, size);
}

static void use_whole_file(enum call call, size_t size) {
    enter_scratch();
    char *contents = memset(bench_allocate(size, 1), 1, size);
    make_file("file", contents, size);
    lanes[0] = (struct lane){
        .call = call, .path = "file", .new_path = "copy", .buffer = contents, .size = size};
    const size_t calls = size < SMALLEST_SPAN ? 64 : 1;
    play(repeat, 1, calls, calls);
}

BENCH_WORKLOAD(read_whole) {
    expected = (int64_t)size;
    use_whole_file(READ_WHOLE, size);
}

BENCH_WORKLOAD(replace) {
    use_whole_file(REPLACE, size);
}

BENCH_WORKLOAD(copy) {
    use_whole_file(COPY, size);
}

/* The names begin alike, as most do, and come in no order. */
BENCH_WORKLOAD(list) {
    enter_scratch();
    for (size_t i = 0; i < size; i++) {
        char name[NAME_SIZE];
        (void)snprintf(name, sizeof name, "message-%u.txt", (unsigned)i * 2654435761U);
        BENCH_CHECK(mknod(name, S_IFREG | 0600, 0) == 0);
    }
    expected = (int64_t)size;
    lanes[0] = (struct lane){.call = LIST, .path = "."};
    const size_t calls = size < 1000 ? 64 : 1;
    play(repeat, 1, calls, calls);
}
