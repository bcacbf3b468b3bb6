/* Work on files that may take long. It runs on a thread, as plain sequential code, so that no disk
 * holds up a round. The rounds carry its messages (transfer_messages.h) to and from the stream. */
#pragma once

#include "executors/link/stream.h"
#include "filetree/draft.h"
#include "filetree/entry.h"
#include "filetree/rules/file_rules.h"
#include "stream/transfer_messages.h"
#include "support/task.h"

#include <jansson.h>

enum transfer_stop {
    NOT_STOPPED,
    STOPPED_BY_CANCEL,
    STOPPED_BY_STALL,
    /* The far end has not answered within the time that a block has left. */
    STOPPED_BY_SILENCE,
    STOPPED_BY_LOSS,
    /* The far end broke the rules. */
    STOPPED_BY_NONSENSE,
};

struct transfer;
typedef cellkeep_status (*transfer_work)(struct transfer *transfer, cellkeep_error **error);

/* What a transfer is to do. It keeps its own copies of the texts. */
struct transfer_plan {
    transfer_work work;
    /* As in "Copying files in". */
    const char *activity;
    const char *work_dir;
    /* NULL where the work directory is shared. Then nothing is sent. */
    const char *far_work_dir;
    /* NULL where nothing is copied. It is the thread's until the transfer has ended. */
    struct mirror *mirror;
    /* In the work directory, and anywhere on this machine. */
    const char *path;
    const char *local_path;
    /* Lent. NULL where the far end holds an order to them. */
    const struct file_rules *rules;
};

struct transfer {
    struct transfer_plan plan;
    int number;
    _Atomic enum transfer_stop stop;
    /* Bytes of files, for progress. */
    _Atomic uint64_t done, total;
    /* For the rounds, once it has ended. */
    cellkeep_error *error;
    char *answer;

    /* The rest is private. */
    json_t *texts;
    struct loop *loop;
    struct task task;
    bool has_started, has_opened;
    /* The rounds': how long the far end may be silent, and until when it has. */
    int64_t patience, deadline;
    /* The thread's: messages that it has taken, and how far it has read them. */
    struct buffer taken;
    size_t read, consumed;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct buffer outbox, inbox;
    int64_t uncredited;
    bool is_waiting;
};

/* ---- For the rounds ---- */

/* NULL when out of memory. */
struct transfer *transfer_new(const struct transfer_plan *plan, int number, struct loop *loop,
                              int64_t patience);
/* It must have ended. */
void transfer_free(struct transfer *transfer);
/* Starts the work. Without this, it starts at the far end's first answer, unless that is an end. */
void transfer_start(struct transfer *transfer);
void transfer_stop(struct transfer *transfer, enum transfer_stop why);
void transfer_take_packet(struct transfer *transfer, const struct packet *packet);
/* True once it has ended. */
bool transfer_advance(struct transfer *transfer, struct stream *stream);

/* ---- For the work. These wait, and are false once the transfer has been stopped. ---- */

/* The first message never waits, and may be sent from a round. */
bool transfer_send(struct transfer *transfer, enum transfer_message message, const void *payload,
                   size_t size);
bool transfer_send_path(struct transfer *transfer, enum transfer_message message, const char *path);
bool transfer_send_entry(struct transfer *transfer, enum transfer_message message,
                         const struct file_entry *entry);
/* Sends `size` bytes of a file, and writes them to `copy` unless that is NULL. Returns an errno. */
int transfer_send_content(struct transfer *transfer, int fd, uint64_t size, struct draft *copy);

/* The answer to a put, a copy or a get. It has no path. */
bool transfer_receive_entry(struct transfer *transfer, struct file_entry *entry);
/* Reads a file's content to its end. Any failure goes into the draft. */
void transfer_receive_content(struct transfer *transfer, const struct file_entry *file,
                              struct draft *draft);
/* Gives each entry of a list or a scan to `take`, which may end the work by returning false. */
bool transfer_receive_entries(struct transfer *transfer,
                              bool (*take)(void *data, const struct file_entry *entry), void *data);
