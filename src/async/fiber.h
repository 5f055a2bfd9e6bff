/* A guarded stack from the loop's pool, and the switch to and from it. It knows no futures. */
#ifndef LOOP_FIBER_H
#define LOOP_FIBER_H

#include <loop.h>

struct loop__fiber;

/* The bytes that a fiber keeps for its owner, aligned for any type. */
enum { LOOP__FIBER_ROOM = 128 };

/* Makes a fiber whose first resume calls entry with the owner's room. Returning from entry is the
 * fiber's last switch back. Gives -ENOMEM if there is no stack. */
int loop__fiber_new(loop_t *loop, void (*entry)(void *room), struct loop__fiber **fiber);

void *loop__fiber_room(struct loop__fiber *fiber);

/* Runs the fiber until it suspends or its entry returns. */
void loop__fiber_resume(struct loop__fiber *fiber);

/* On the fiber: goes back to whoever resumed it. */
void loop__fiber_suspend(struct loop__fiber *fiber);

/* Off the fiber, which may have finished, be suspended, or never have run. */
void loop__fiber_free(loop_t *loop, struct loop__fiber *fiber);

#endif
