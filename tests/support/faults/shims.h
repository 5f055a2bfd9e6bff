/* A stand-in for each call that the library makes and that can fail, with the faults that its
 * manual makes likely. The resolver is a mock, so no look-up leaves the process. */
#ifndef TEST_SHIMS_H
#define TEST_SHIMS_H

#include "support/faults/injector.h"

/* Stands for a kernel without the newer calls, to reach what the library does in their place. */
extern bool old_kernel;
extern _Thread_local bool is_library_thread;
/* While this is set each reading is a second later, so that no run waits for a timeout. */
extern atomic_bool hurried;
extern atomic_int seconds_skipped;

#endif
