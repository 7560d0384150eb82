// For LD_PRELOAD: puts the wall clock a day ahead while the file that $SWITCH names exists.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
    const int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_REALTIME && access(getenv("SWITCH"), F_OK) == 0) now->tv_sec += 24 * 3600;
    return result;
}
