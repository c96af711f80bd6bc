/* Preload this to make fsync and fdatasync take 5 ms longer, as on an ordinary disk. */

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int sync_slowly(long call, int fd) {
    struct timespec left = {.tv_nsec = 5 * 1000 * 1000};
    while (nanosleep(&left, &left) == -1 && errno == EINTR) {
    }
    return syscall(call, fd);
}

int fsync(int fd) { return sync_slowly(SYS_fsync, fd); }

int fdatasync(int fd) { return sync_slowly(SYS_fdatasync, fd); }
