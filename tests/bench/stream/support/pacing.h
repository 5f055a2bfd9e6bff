/* Where BBR is the system's default, it paces even loopback, with a timer for each packet. The
 * timers cost more than moving the bytes, and run in whichever process they interrupt. */
#ifndef PACING_H
#define PACING_H

/* Makes this process and its later children use Reno, which any user may choose, on new sockets. */
void avoid_pacing(void);

#endif
