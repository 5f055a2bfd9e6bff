/* How many processors this thread can keep busy. */
#ifndef LOOP_PROCESSORS_H
#define LOOP_PROCESSORS_H

/* Returns less than 1 if that is not known. */
long loop__processors(void);

#endif
