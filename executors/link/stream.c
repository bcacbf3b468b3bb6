#include "executors/link/stream.h"

#include "stream/relay.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#define READ_SIZE (PACKET_HEADER_SIZE + CHUNK_SIZE)

void stream_open(struct stream *stream, int fd)
{
    *stream = (struct stream){
        .loop = stream->loop,
        .take_other = stream->take_other,
        .owner = stream->owner,
        .fd = fd,
        .late_output = TAIL(LATE_OUTPUT_SIZE),
        .next_channel = FIRST_FREE_CHANNEL,
        .outgoing = BUFFER(8 * MIB),
        .incoming = BUFFER(PACKET_MAX_SIZE + 2 * READ_SIZE),
    };
    if (!loop_watch(stream->loop, fd, EPOLLIN))
        stream_close(stream);
    loop_again(stream->loop);
}

bool stream_is_open(const struct stream *stream)
{
    return stream->fd >= 0;
}

void stream_close(struct stream *stream)
{
    if (!stream_is_open(stream))
        return;
    loop_watch(stream->loop, stream->fd, 0);
    loop_again(stream->loop);
    stream->fd = -1;
    stream->unacknowledged = 0;
    for (struct job *job = TAKE(stream->jobs); job; job = job->next)
        job->phase = JOB_LOST;
    tail_clear(&stream->late_output);
    buffer_free(&stream->outgoing);
    buffer_free(&stream->incoming);
}

void stream_flush(struct stream *stream)
{
    struct buffer *outgoing = &stream->outgoing;
    if (!stream_is_open(stream))
        buffer_free(outgoing);
    if (!outgoing->size && !outgoing->failed)
        return;
    ssize_t sent = send(stream->fd, outgoing->data, outgoing->size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (outgoing->failed || (sent < 0 && errno != EAGAIN && errno != EINTR)) {
        stream_close(stream);
        return;
    }
    buffer_drop_front(outgoing, sent > 0 ? (size_t)sent : 0);
    if (stream->is_congested != (outgoing->size > 0)) {
        stream->is_congested = outgoing->size > 0;
        loop_watch(stream->loop, stream->fd, EPOLLIN | (stream->is_congested ? EPOLLOUT : 0));
    }
}

static bool is_acknowledged(enum packet_type type)
{
    return type == REQUEST_MARK || type == REQUEST_SWEEP || type == REQUEST_RESET ||
           type == REQUEST_END || type == REQUEST_WATCH_CHANGES;
}

void stream_send(struct stream *stream, struct packet packet)
{
    if (!stream_is_open(stream))
        return;
    stream->unacknowledged += is_acknowledged(packet.type);
    packet_write(&stream->outgoing, packet);
    stream_flush(stream);
}

uint32_t stream_new_channel(struct stream *stream)
{
    return stream->next_channel++;
}

void stream_follow(struct stream *stream, struct job *job, uint32_t channel)
{
    stream_forget(stream, job);
    job->channel = channel;
    job->consumed = 0;
    job->phase = stream_is_open(stream) ? JOB_RUNNING : JOB_LOST;
    if (job->phase == JOB_RUNNING) {
        job->next = stream->jobs;
        stream->jobs = job;
    }
}

void stream_forget(struct stream *stream, struct job *job)
{
    struct job **at = &stream->jobs;
    while (*at && *at != job)
        at = &(*at)->next;
    if (*at)
        *at = job->next;
    job->phase = JOB_NONE;
}

static struct job *find_job(const struct stream *stream, uint32_t channel)
{
    struct job *job = stream->jobs;
    while (job && job->channel != channel)
        job = job->next;
    return job;
}

/* A job that is no longer followed is being killed, and gets no more credit. */
static void take_output(struct stream *stream, const struct packet *report)
{
    struct job *job = find_job(stream, report->channel);
    if (!job)
        return;
    credit_return(&job->consumed, report->size, job->channel, &stream->outgoing);
    job->on_output(job->owner, report->type == REPORT_STDERR, report->payload, report->size);
}

static void take_late_output(struct stream *stream, const struct packet *report)
{
    credit_return(&stream->late_output_consumed, report->size, LATE_OUTPUT_CHANNEL,
                  &stream->outgoing);
    if (report->value > 0)
        stream->late_output.dropped += (size_t)report->value;
    tail_add(&stream->late_output, report->payload, report->size);
}

static void end_job(struct stream *stream, const struct packet *report, enum job_phase phase)
{
    struct job *job = find_job(stream, report->channel);
    if (!job)
        return;
    stream_forget(stream, job);
    job->value = report->value;
    job->phase = phase;
}

static bool take_greeting(struct stream *stream, const struct packet *report)
{
    if (report->type != REPORT_HELLO)
        return false;
    if (report->value != PROTOCOL_VERSION)
        stream->other_version = report->value;
    else if (report->size == NUMBER_SIZE)
        stream->pid = (int)packet_number(report->payload);
    return stream->pid != 0;
}

static bool take_report(struct stream *stream, const struct packet *report)
{
    if (!stream->pid)
        return take_greeting(stream, report);
    switch (report->type) {
    case REPORT_ACK:
        stream->unacknowledged -= stream->unacknowledged > 0;
        stream->memory_kills = report->value;
        return true;
    case REPORT_STDOUT:
    case REPORT_STDERR:
        take_output(stream, report);
        return true;
    case REPORT_LATE_OUTPUT:
        take_late_output(stream, report);
        return true;
    case REPORT_EXIT:
        end_job(stream, report, JOB_EXITED);
        return true;
    case REPORT_NO_PROGRAM:
        end_job(stream, report, JOB_NO_PROGRAM);
        return true;
    case REPORT_NO_FOLDER:
        end_job(stream, report, JOB_NO_FOLDER);
        return true;
    case REPORT_NO_PORT:
        stream->refused_port = (int)(report->channel & UINT16_MAX);
        stream->port_failure = report->value;
        return true;
    case REPORT_FILE:
    case REPORT_CHANGES:
    case PACKET_TRANSFER:
    case PACKET_UNDO:
    case PACKET_DATA:
    case PACKET_CREDIT:
    case PACKET_END:
        return stream->take_other(stream->owner, report);
    default:
        return false;
    }
}

static bool take_reports(struct stream *stream)
{
    struct buffer *incoming = &stream->incoming;
    struct packet report;
    enum packet_state state;
    size_t used = 0;
    while ((state = packet_read(incoming, &used, &report)) == PACKET_WHOLE)
        if (!take_report(stream, &report))
            return false;
    buffer_drop_front(incoming, used);
    if (!incoming->size)
        buffer_free(incoming);
    return state == PACKET_PARTIAL;
}

void stream_advance(struct stream *stream)
{
    stream_flush(stream);
    if (!stream_is_open(stream) || !loop_take_ready(stream->loop, stream->fd))
        return;
    char chunk[READ_SIZE];
    ssize_t got = recv(stream->fd, chunk, sizeof chunk, MSG_DONTWAIT);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    size_t size = got > 0 ? (size_t)got : 0;
    if (stream->unwrap)
        size = stream->unwrap(stream->unwrap_state, chunk, size);
    if (got <= 0 || !buffer_append(&stream->incoming, chunk, size) || !take_reports(stream))
        stream_close(stream);
    stream_flush(stream);
}
