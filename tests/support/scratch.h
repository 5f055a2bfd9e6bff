/* Runs a test in an empty directory of its own, and makes and checks files there. */
#ifndef TEST_SCRATCH_H
#define TEST_SCRATCH_H

#include "support/futures.h"

#include <fcntl.h>
#include <ftw.h>
#include <loop/file.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

extern char scratch[64];

int enter_scratch(void **state);

int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place);

int leave_scratch(void **state);

void write_file(const char *path, int flags, const void *data, size_t size);

void put_file(const char *path, const char *text);

void assert_holds(const char *path, const char *text);

unsigned permissions_of(const char *path);

/* In a child of root, acts as this user, who is in one group of the same number. Only the effective
 * ids change, so that exit_child can still write the coverage counts. */
void become_user(unsigned id);

/* Returns bytes that differ from place to place, for the caller to free. */
char *put_pattern(const char *path, size_t size);

#endif
