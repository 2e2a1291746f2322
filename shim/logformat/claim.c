#include "logformat/claim.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

/* Longer than trimming a full file takes. */
#define PATIENCE_MS 3000

enum locked_byte {
    TURN,
    LIFE
};

static struct flock lock_on(enum locked_byte byte, short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

static bool set_lock(int descriptor, enum locked_byte byte, short type)
{
    struct flock lock = lock_on(byte, type);
    return fcntl(descriptor, F_OFD_SETLK, &lock) == 0;
}

/* A holder that is stopped, as in a debugger, costs one wait and not one for each record. */
bool gs_claim_turn(int descriptor)
{
    static bool gave_up;
    struct gs_patience patience = {.milliseconds = gave_up ? 0 : PATIENCE_MS};
    gave_up = false;
    while (!gave_up && !set_lock(descriptor, TURN, F_WRLCK) && (errno == EAGAIN || errno == EACCES))
        gave_up = !gs_keep_waiting(&patience);
    return !gave_up;
}

/* Closing would not do: a child that is being spawned may share the descriptor. */
void gs_claim_end_turn(int descriptor)
{
    set_lock(descriptor, TURN, F_UNLCK);
}

/* A mapping keeps the lock, with no descriptor for the program to close or a child to inherit. */
void gs_claim_for_life(int descriptor)
{
    void *mapping = set_lock(descriptor, LIFE, F_RDLCK)
                        ? mmap(NULL, 1, PROT_NONE, MAP_SHARED, descriptor, 0)
                        : MAP_FAILED;
    if (mapping != MAP_FAILED)
        madvise(mapping, 1, MADV_DONTFORK);
}

enum gs_owner gs_claim_owner(int descriptor)
{
    struct flock lock = lock_on(LIFE, F_WRLCK);
    if (fcntl(descriptor, F_OFD_GETLK, &lock) != 0)
        return GS_OWNER_UNKNOWN;
    return lock.l_type == F_UNLCK ? GS_OWNER_ENDED : GS_OWNER_LIVES;
}
