/* What the front and a paused process say to each other, over a packet socket; see front/paused.py.
 *
 * The process begins with an answer: its pid, or why its threads did not stop. The session's own
 * process then sends its `open_descriptor`s, up to one numbered -1 with any errno as its flags.
 * Each order but RESUME gets one answer, an int64_t that is a negated errno on failure. */
#pragma once

#include <stdint.h>

#define DESCRIPTORS_PER_PACKET 200
#define MAX_PAYLOAD (128 * 1024)

enum order_kind {
    ORDER_PING,
    /* Payload: descriptors' numbers. They come with the answer. */
    ORDER_LEND,
    /* Payload: regions. Writes them, one after another, to the descriptor. */
    ORDER_SAVE,
    /* Whether the copy is a child, not a sibling; 0; whether it will only make copies and exec, and
     * so may borrow the memory. It takes orders on the descriptor, and has no other. */
    ORDER_COPY,
    /* Number; whether it closes on exec. Puts the descriptor there. */
    ORDER_PLACE,
    /* Number, F_RDLCK or F_WRLCK, start, length. */
    ORDER_LOCK,
    /* An epoll's number, the watched number, events, data. */
    ORDER_WATCH,
    /* Address, size, protection, flags, offset. Maps the descriptor, if there is one. */
    ORDER_MAP,
    /* Address, size, advice. */
    ORDER_ADVISE,
    /* Payload: regions. Looks in them for locks that name a thread as their owner. */
    ORDER_FIND_LOCKS,
    /* Becomes a subreaper. */
    ORDER_ADOPT_ORPHANS,
    /* The count of arguments. The descriptor is a file of NUL-ended strings: a folder, the
     * arguments, the environment. Answered only on failure. */
    ORDER_EXEC,
    /* Seals a copy, and the threads that it will have. */
    ORDER_SEAL,
    /* In a copy: the milliseconds for which its threads are held back at most; 0 is no limit. */
    ORDER_RESUME,
    /* Payload: a struct prctl_mm_map. Readies a copy to be saved; see image_entry.h. */
    ORDER_NOTE_ENTRY,
    /* The pid of an isolated fork's process 1, its namespaces as for setns, and whether it may
     * borrow. Payload: a seccomp program. As ORDER_COPY, but the copy is that process's child, and
     * has no capability. */
    ORDER_ENTER,
    /* Family, type, protocol, and whether it is a pair. New sockets come with the answer. */
    ORDER_SOCKETS,
};

/* Followed by any payload, and sent with at most one descriptor. */
struct order {
    int64_t kind;
    int64_t values[5];
};

struct region {
    uint64_t start, size;
};

struct open_descriptor {
    int32_t number, closes_on_exec, flags, mode;
    uint32_t device_major, device_minor, special_major, special_minor;
    uint64_t inode;
};
