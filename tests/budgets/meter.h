/* Counts what a hot path costs. The program runs under callgrind, which `check` starts. */
#ifndef BUDGETS_METER_H
#define BUDGETS_METER_H

#include <loop.h>

/* How many operations one round of a path does. */
enum { OPERATIONS = 2000 };

/* Each operation counts itself here. */
extern size_t done;

/* Runs rounds on a new loop until it is warm, then counts one. `prepare` runs once before them,
 * and may be NULL. */
void meter(const char *name, void (*prepare)(loop_t *loop), void (*round)(loop_t *loop));

/* Moves the clock, which is the meter's own so that the machine's load changes no count. */
void pass_time(loop_ns duration);

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

_Noreturn void fail(const char *file, int line, const char *condition);

void meter_core(void);
void meter_async(void);
void meter_streams(void);
void meter_files(void);

#endif
