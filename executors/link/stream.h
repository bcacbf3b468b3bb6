/* The library's end of the stream to a supervisor. Nothing here blocks, and nothing that comes in
 * is trusted: code in a container can write to the stream. */
#pragma once

#include "executors/link/job.h"
#include "stream/packet.h"
#include "support/loop.h"
#include "support/tail.h"

struct stream {
    struct loop *loop;
    /* Takes the packets on files and sockets. False if one breaks the rules. */
    bool (*take_other)(void *owner, const struct packet *packet);
    void *owner;

    /* Lent by the kind of place; -1 when the stream is closed. */
    int fd;
    /* Strips the framing that a place puts around the stream, in place. May be NULL. */
    size_t (*unwrap)(void *state, char *data, size_t size);
    void *unwrap_state;

    /* The supervisor's, as seen in its place; 0 until it has said hello. */
    int pid;
    /* The version that it greeted in, if that is not ours. */
    int other_version;
    unsigned unacknowledged;
    /* Out-of-memory kills, as of the latest acknowledgement. */
    int memory_kills;

    /* A port at which it could not listen, and the errno. */
    int refused_port, port_failure;

    struct job *jobs;
    /* From the background processes of jobs that have ended; and how much of it is owed credit. */
    struct tail late_output;
    size_t late_output_consumed;
    uint32_t next_channel;
    /* Packets that are written here go out with the next stream_flush. */
    struct buffer outgoing;
    struct buffer incoming;
    bool is_congested;
};

/* The first three fields must be set. */
void stream_open(struct stream *stream, int fd);
bool stream_is_open(const struct stream *stream);
/* Running jobs become JOB_LOST. */
void stream_close(struct stream *stream);
void stream_advance(struct stream *stream);

void stream_send(struct stream *stream, struct packet packet);
void stream_flush(struct stream *stream);
uint32_t stream_new_channel(struct stream *stream);
/* From here on, the reports of that channel are the job's. */
void stream_follow(struct stream *stream, struct job *job, uint32_t channel);
void stream_forget(struct stream *stream, struct job *job);
