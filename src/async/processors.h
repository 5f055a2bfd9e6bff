/* How many processors this thread may run on. */
#ifndef LOOP_PROCESSORS_H
#define LOOP_PROCESSORS_H

/* Gives less than 1 if that is not known. */
long loop__processors(void);

#endif
