/* Guards: ranges of a private mapping in which any access is a fault. */
#ifndef LOOP_STACK_GUARD_H
#define LOOP_STACK_GUARD_H

#include <stddef.h>

/* Returns 1 if the guard has split the mapping, 0 if it has not, or -ENOMEM. */
int loop__guard_install(void *start, size_t size);

/* Says that so many of the guards that split a mapping have been unmapped. */
void loop__guards_unmapped(size_t count);

/* Frees the memory of these pages. They stay mapped, with contents unknown. */
void loop__pages_discard(void *start, size_t size);

#endif
