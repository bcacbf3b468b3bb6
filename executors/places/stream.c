#include "executors/places/stream.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#define READ_SIZE (64 * KIB)

void link_open(struct link *link, struct loop *loop, int fd)
{
    *link = (struct link){
        .loop = loop,
        .fd = fd,
        .last_job = GUEST_JOB,
        .outgoing = BUFFER(4 * MIB),
        .incoming = BUFFER(PACKET_MAX_SIZE + 2 * READ_SIZE),
    };
    if (!loop_watch(loop, fd, EPOLLIN))
        link_close(link);
    loop_again(loop);
}

void link_close(struct link *link)
{
    if (link->fd < 0)
        return;
    loop_watch(link->loop, link->fd, 0);
    loop_again(link->loop);
    link->fd = -1;
    link->unacknowledged = 0;
    for (struct job *job = TAKE(link->jobs); job; job = job->next)
        job->phase = JOB_LOST;
    buffer_free(&link->outgoing);
    buffer_free(&link->incoming);
}

static void flush(struct link *link)
{
    struct buffer *outgoing = &link->outgoing;
    ssize_t sent = send(link->fd, outgoing->data, outgoing->size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (outgoing->failed || (sent < 0 && errno != EAGAIN && errno != EINTR)) {
        link_close(link);
        return;
    }
    buffer_drop_front(outgoing, sent > 0 ? (size_t)sent : 0);
    if (link->congested != (outgoing->size > 0)) {
        link->congested = outgoing->size > 0;
        loop_watch(link->loop, link->fd, EPOLLIN | (link->congested ? EPOLLOUT : 0));
    }
}

void link_send(struct link *link, enum packet_type type, uint32_t job, int32_t value,
               const void *data, size_t size)
{
    if (link->fd < 0)
        return;
    struct packet packet = {type, job, value, (uint32_t)size};
    link->unacknowledged += type == REQUEST_MARK || type == REQUEST_SWEEP ||
                            type == REQUEST_RESET || type == REQUEST_END;
    buffer_append(&link->outgoing, &packet, sizeof packet);
    buffer_append(&link->outgoing, data, size);
    flush(link);
}

void link_follow(struct link *link, struct job *job, uint32_t id)
{
    link_forget(link, job);
    job->id = id;
    job->phase = link->fd < 0 ? JOB_LOST : JOB_RUNNING;
    if (job->phase == JOB_RUNNING) {
        job->next = link->jobs;
        link->jobs = job;
    }
}

void link_forget(struct link *link, struct job *job)
{
    struct job **at = &link->jobs;
    while (*at && *at != job)
        at = &(*at)->next;
    if (*at)
        *at = job->next;
    job->phase = JOB_NONE;
}

static void add_strings(struct buffer *payload, const json_t *strings)
{
    for (size_t i = 0; i < json_array_size(strings); i++) {
        const char *text = json_string_value(json_array_get(strings, i));
        buffer_append(payload, text, strlen(text) + 1);
    }
}

void link_spawn(struct link *link, struct job *job, const char *folder, const json_t *argv,
                const json_t *env)
{
    AUTO_BUFFER payload = BUFFER(PACKET_MAX_SIZE);
    buffer_append(&payload, folder, strlen(folder) + 1);
    add_strings(&payload, argv);
    add_strings(&payload, env);
    loop_again(link->loop);
    if (payload.failed || !json_array_size(argv)) {
        link_forget(link, job);
        job->phase = JOB_NO_PROGRAM;
        job->value = payload.failed ? E2BIG : ENOMEM;
        return;
    }
    link_follow(link, job, ++link->last_job);
    link_send(link, REQUEST_SPAWN, job->id, (int32_t)json_array_size(argv), payload.data,
              payload.size);
}

static void take_report(struct link *link, const struct packet *report, const char *payload)
{
    struct job *job = link->jobs;
    while (job && job->id != report->job)
        job = job->next;
    if (report->type == REPORT_HELLO) {
        link->pid = report->value;
    } else if (report->type == REPORT_ACK) {
        link->unacknowledged -= link->unacknowledged > 0;
        link->memory_kills = report->value;
    } else if (job && (report->type == REPORT_STDOUT || report->type == REPORT_STDERR)) {
        job->on_output(job->owner, report->type == REPORT_STDERR, payload, report->size);
    } else if (job) {
        link_forget(link, job);
        job->value = report->value;
        job->phase = report->type == REPORT_EXIT        ? JOB_EXITED
                     : report->type == REPORT_NO_FOLDER ? JOB_NO_FOLDER
                                                        : JOB_NO_PROGRAM;
    }
}

static bool take_reports(struct link *link)
{
    struct buffer *incoming = &link->incoming;
    struct packet report;
    size_t used = 0;
    while (incoming->size - used >= sizeof report) {
        memcpy(&report, incoming->data + used, sizeof report);
        if (report.type < REPORT_HELLO || report.type > REPORT_ACK || report.size > PACKET_MAX_SIZE)
            return false;
        if (incoming->size - used - sizeof report < report.size)
            break;
        take_report(link, &report, incoming->data + used + sizeof report);
        used += sizeof report + report.size;
    }
    buffer_drop_front(incoming, used);
    if (!incoming->size)
        buffer_free(incoming);
    return true;
}

void link_advance(struct link *link)
{
    if (link->fd >= 0 && link->congested)
        flush(link);
    if (link->fd < 0 || !loop_take_ready(link->loop, link->fd))
        return;
    char chunk[READ_SIZE];
    ssize_t got = recv(link->fd, chunk, sizeof chunk, MSG_DONTWAIT);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    size_t size = got > 0 ? (size_t)got : 0;
    if (link->unwrap)
        size = link->unwrap(link->unwrap_state, chunk, size);
    if (got <= 0 || !buffer_append(&link->incoming, chunk, size) || !take_reports(link))
        link_close(link);
}

void job_keep_tail(void *buffer, bool is_stderr, const char *data, size_t size)
{
    (void)is_stderr;
    buffer_keep_tail(buffer, data, size);
}

void describe_end(char *text, size_t room, int signal, int code)
{
    if (!signal)
        snprintf(text, room, "exited with code %d", code);
    else if (sigabbrev_np(signal))
        snprintf(text, room, "was killed by SIG%s", sigabbrev_np(signal));
    else
        snprintf(text, room, "was killed by signal %d", signal);
}
