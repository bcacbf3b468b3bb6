/* What the library and the supervisor say to each other, over one stream of bytes.
 *
 * The supervisor is the parent of all that runs in a place. It reads requests on descriptor 0 and
 * writes reports on descriptor 1. When descriptor 0 ends, it kills everything below it and exits.
 *
 *   supervisor host OWNER_PID [FOLDER]      also removes the folder at the end
 *   supervisor host OWNER_PID FOLDER PROGRAM...     first starts that, to enclose another
 *   supervisor sandbox PIDS required|optional       confines itself, with that limit if not 0
 *   supervisor container [SECONDS]          ends if it hears nothing for that long at first
 *   supervisor container WORK_DIR RUN_DIR   offers the test in sharing.h
 *   supervisor forked PID                   stands over a forked kernel, PID, as FORKED_JOB
 *   supervisor beside SOCKET                is spared as that one is, and has its stream there
 *   supervisor program OWNER_PID FOLDER PROGRAM...  has no stream, and runs that (one_program.h)
 *   supervisor keeper OWNER_PID             is no supervisor, but a keeper (undo/keeper.h)
 *   supervisor clone FROM TO                only copies a folder (undo/clone.h)
 *   supervisor isolate                      makes a fork's namespaces (isolation_messages.h)
 *   supervisor cap PID BYTES                only caps a sandbox's /dev/shm (shared_memory.h)
 *
 * Each job, each socket, and the files together are a channel. A channel's sender may be a window
 * ahead of the credit that it has been given back. So either end can always read on, and a
 * kill waits for no consumer, and behind no more than a window of each busy channel. */
#pragma once

#include "support/buffer.h"

#include <stdint.h>

#define PROTOCOL_VERSION 1
#define WINDOW (256 * KIB)
/* Output travels away from any kill, and with less a flood stalls whenever the supervisor has to
 * wait for a processor. */
#define JOB_WINDOW MIB
/* The most of a channel's bytes in one packet. */
#define CHUNK_SIZE (64 * KIB)
#define PACKET_MAX_SIZE MIB

#define FILES_CHANNEL 0
#define FORKED_JOB 1
#define LATE_OUTPUT_CHANNEL 2
/* How much of that either end holds. */
#define LATE_OUTPUT_SIZE (8 * KIB)
/* The library numbers other jobs and sockets from here. */
#define FIRST_FREE_CHANNEL 3
/* Over a remote link, each of these is a fork's whole stream. */
#define FIRST_FORK_CHANNEL 0x80000000U
/* And the supervisor numbers the connections to its listeners from here. */
#define FIRST_CONNECTION_CHANNEL 0xC0000000U
/* How many of those it lets be open, to one listener and to all. */
#define MAX_CONNECTIONS 128
#define MAX_CONNECTIONS_IN_ALL 384

/* The enclosing program gets these of the supervisor's descriptors as its own, from 0 on. */
#define FIRST_ENCLOSED_DESCRIPTOR 3
#define ENCLOSED_DESCRIPTORS 5
/* What a sandbox's supervisor prints before it ends, if a required limit would not hold. */
#define NO_PROCESS_LIMIT "the limit on processes would not hold"

#define SUPERVISOR_NAME "cellkeep-super"
#define FORKED_SUPERVISOR_NAME "cellkeep-forked"

/* Strings in a payload each end with a NUL, and numbers are as in the header. */
enum packet_type {
    /* First on the stream, and the same in every version. value: PROTOCOL_VERSION; payload: the
     * supervisor's pid. */
    REPORT_HELLO,
    REPORT_ACK,        /* value: out-of-memory kills since the previous one */
    REPORT_STDOUT,     /* bytes, for which credit is due */
    REPORT_STDERR,     /* likewise */
    REPORT_EXIT,       /* value: the wait status; comes after all of the job's output */
    REPORT_NO_PROGRAM, /* value: errno */
    REPORT_NO_FOLDER,  /* value: errno */
    REPORT_FILE,       /* value: errno, or 0 for a file that is whole */
    REPORT_CHANGES,    /* value: whether the list is complete; payload: as from changes_list */

    /* These three go either way. */
    PACKET_DATA,   /* a socket's or a file's bytes, for which credit is due */
    PACKET_CREDIT, /* value: how many of the channel's bytes have been consumed */
    PACKET_END,    /* no more bytes follow; value: whether the socket still takes some */

    /* The folder, `value` words of argv, then NAME=VALUE to add and NAME to remove. */
    REQUEST_SPAWN,
    /* The job's process group, as it is now, is the kernel itself and belongs to no block. */
    REQUEST_SETTLE,
    /* Processes begun from here on may be the next block's. Acknowledged. */
    REQUEST_MARK,
    /* For these three, value is the block's age in milliseconds, and the payload has the pids of
     * any further processes that belong to the kernel. */
    REQUEST_INTERRUPT, /* SIGINT to the job and the block's processes */
    REQUEST_KILL,      /* SIGKILL to the job and the kernel's processes */
    REQUEST_SWEEP,     /* SIGKILL to the block's processes, then a mark. Acknowledged. */
    /* What runs now belongs to the place, as the init command's daemons do, and what that
     * prints is no block's. */
    REQUEST_BASELINE,
    /* Kills all but that and forked sessions. Acknowledged. */
    REQUEST_RESET,
    /* Kills all but forked sessions. Acknowledged. */
    REQUEST_END,

    /* Joins the channel to a socket, once something listens there: at the path in the payload, or
     * without one at the loopback port in value. */
    REQUEST_CONNECT,
    /* Listens at the path in the payload, and joins the channel to the first who connects. */
    REQUEST_ACCEPT,

    /* value: the milliseconds of silence after which the supervisor is to end. */
    REQUEST_HEARTBEAT,
    REPORT_HEARTBEAT,

    /* A folder and a path below it; value: as `how` for draft_open. Its bytes and PACKET_END
     * follow, and are answered by REPORT_FILE. */
    REQUEST_PUT_FILE,
    /* A path. */
    REQUEST_REMOVE_FILE,
    /* A path to remove at the end, in place of any earlier one. */
    REQUEST_REMOVE_FILE_LATER,
    /* The work directory. Files changed from here on are the next block's. Acknowledged. */
    REQUEST_WATCH_CHANGES,
    /* value: the most milliseconds to spend on it. Answered by REPORT_CHANGES. */
    REQUEST_LIST_CHANGES,
    /* Either way, on FILES_CHANNEL: one of the messages in transfer_messages.h. */
    PACKET_TRANSFER,

    /* These two are for the supervisor on the host. */

    /* The size of a socket address, that address, and an HTTP request to send there at the end.
     * value: for how many milliseconds to try again when the answer is "not found". */
    REQUEST_REMOVE_CONTAINER,
    /* The folders are not to be removed after all. */
    REQUEST_KEEP_FOLDERS,

    /* Listens at the loopback port in value, or without one at the path in the payload. With both,
     * each connection to the port goes on to the path; else it becomes a channel. */
    REQUEST_LISTEN,
    REQUEST_STOP_LISTENING,
    REPORT_CONNECTION, /* on a new channel; value: the listener's channel */
    REPORT_NO_PORT,    /* channel: the port; value: errno */

    /* Either way, on FILES_CHANNEL: one of the messages in undo_messages.h. */
    PACKET_UNDO,

    /* What ended jobs' background processes print, for which credit is due. value: how many bytes
     * were dropped before these. */
    REPORT_LATE_OUTPUT,

    /* On the host: a folder that later jobs are not to change (spared_folder.h). */
    REQUEST_SPARE_FOLDER,
};

/* On the stream: these four as 32-bit big-endian numbers, and then `size` bytes. */
struct packet {
    enum packet_type type;
    uint32_t channel;
    int32_t value;
    uint32_t size;
    const char *payload;
};

/* As the last argument of a container's supervisor: if code runs as root, it gets a filter that
 * refuses setuid files. */
#define NO_SETUID_WORD "no-setuid"
