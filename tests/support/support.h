/* Everything that a test needs: cmocka, <loop.h> and the helpers of this directory. */
#ifndef TEST_SUPPORT_H
#define TEST_SUPPORT_H

#include "allocator.h"
#include "check.h"
#include "child.h"
#include "descriptors.h"
#include "fixture.h"
#include "order.h"
#include "random.h"
#include "sweep.h"

#endif
