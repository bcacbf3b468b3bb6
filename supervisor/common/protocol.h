/* What the library and the supervisor say to each other, over one stream of bytes.
 *
 * The supervisor is the parent of all that runs in a place, on the host or in a container. It
 * reads requests on descriptor 0 and writes reports on descriptor 1. When descriptor 0 ends, it
 * kills everything below it and exits.
 *
 *   supervisor host OWNER_PID [FOLDER...]   also removes the folders at the end
 *   supervisor container
 *   supervisor guest PID                    stands over a forked kernel, PID, as job GUEST_JOB
 */
#pragma once

#include <stdint.h>

#define PACKET_MAX_SIZE ((uint32_t)1 << 20)
#define GUEST_JOB 1
#define SUPERVISOR_NAME "cellkeep-super"
#define GUEST_NAME "cellkeep-guest"

/* Followed by `size` bytes. Both ends run on one machine, so the byte order is its own. */
struct packet {
    uint32_t type;
    uint32_t job;
    int32_t value;
    uint32_t size;
};

enum packet_type {
    /* NUL-ended strings: the folder, `value` words of argv, then NAME=VALUE additions. */
    REQUEST_SPAWN,
    /* The job's process group, as it is now, is the kernel itself and belongs to no block. */
    REQUEST_SETTLE,
    /* Processes begun from here on may be the next block's. Acknowledged. */
    REQUEST_MARK,
    /* These three carry the block's age in milliseconds, and as int32_t any further processes that
     * belong to the kernel. */
    REQUEST_INTERRUPT, /* SIGINT to the job and the block's processes */
    REQUEST_KILL,      /* SIGKILL to the job and the kernel's processes */
    REQUEST_SWEEP,     /* SIGKILL to the block's processes, then a mark. Acknowledged. */
    /* What runs now belongs to the place, as the init command's daemons do. */
    REQUEST_BASELINE,
    /* Kills all but that and guests. Acknowledged. */
    REQUEST_RESET,
    /* Kills all but guests. Acknowledged. */
    REQUEST_END,
    /* A socket address of `value` bytes, then an HTTP request to send there at the end. In place
     * of a job, for how many milliseconds to try again when the answer is "not found". */
    REQUEST_REMOVE_CONTAINER,
    /* The path of a file to remove at the end, in place of any earlier one. */
    REQUEST_DISCARD,
    /* The folders are not to be removed after all. */
    REQUEST_KEEP_FOLDERS,

    REPORT_HELLO,      /* value: the supervisor's pid */
    REPORT_STDOUT,     /* bytes */
    REPORT_STDERR,     /* bytes */
    REPORT_EXIT,       /* value: the wait status; comes after all of the job's output */
    REPORT_NO_PROGRAM, /* value: errno */
    REPORT_NO_FOLDER,  /* value: errno */
    REPORT_ACK,        /* value: out-of-memory kills since the previous one */
};
