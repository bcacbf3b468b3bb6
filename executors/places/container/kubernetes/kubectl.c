#include "executors/places/container/kubernetes/kubectl.h"

#include "executors/places/environment.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"
#include "support/waiting.h"

#include <errno.h>

#define PATIENCE (30 * SECOND)
/* After this, the supervisor goes on alone. */
#define CLOSING_PATIENCE SECOND

struct printed {
    struct buffer out, err;
};

static bool refuse_packet(void *owner, const struct packet *packet)
{
    (void)owner;
    (void)packet;
    return false;
}

cellkeep_status kubectl_open(struct kubectl *kubectl, cellkeep_error **error)
{
    *kubectl = (struct kubectl){
        .loop = LOOP_CLOSED,
        .stream = {.loop = &kubectl->loop, .fd = -1, .take_other = refuse_packet},
        .proxy = {.on_output = job_keep_tail, .owner = &kubectl->log},
        .log = BUFFER(KIB),
    };
    /* Credential plugins may want any of it. */
    json_auto_t *env = environment_of_caller();
    TRY(loop_open(&kubectl->loop, error));
    if (!(kubectl->supervisor = host_supervisor_new(env, NULL, error)))
        return CELLKEEP_UNAVAILABLE;
    stream_open(&kubectl->stream, kubectl->supervisor->fd);
    return CELLKEEP_OK;
}

static void await_round(struct kubectl *kubectl, int64_t deadline)
{
    loop_end_round(&kubectl->loop);
    poll_until(&(struct pollfd){kubectl->loop.fd, POLLIN}, 1, deadline);
    loop_begin_round(&kubectl->loop);
    stream_advance(&kubectl->stream);
}

void kubectl_close(struct kubectl *kubectl)
{
    stream_close(&kubectl->stream);
    if (kubectl->supervisor) {
        int64_t deadline = clock_now() + CLOSING_PATIENCE;
        host_supervisor_release(kubectl->supervisor);
        while (!host_supervisor_await(kubectl->supervisor, &kubectl->loop, deadline))
            await_round(kubectl, NEVER);
        host_supervisor_free(TAKE(kubectl->supervisor));
    }
    loop_close(&kubectl->loop);
    buffer_free(&kubectl->log);
}

static void spawn(struct kubectl *kubectl, struct job *job, const json_t *argv)
{
    AUTO_FREE char *folder = getcwd(NULL, 0);
    AUTO_BUFFER payload = BUFFER(PACKET_MAX_SIZE);
    packet_add_text(&payload, folder ? folder : "/");
    for (size_t i = 0; i < json_array_size(argv); i++)
        packet_add_text(&payload, json_string_value(json_array_get(argv, i)));
    if (payload.failed || !argv) {
        job->phase = JOB_NO_PROGRAM;
        job->value = ENOMEM;
        return;
    }
    stream_follow(&kubectl->stream, job, stream_new_channel(&kubectl->stream));
    stream_send(&kubectl->stream,
                (struct packet){REQUEST_SPAWN, job->channel, (int32_t)json_array_size(argv),
                                (uint32_t)payload.size, payload.data});
}

static cellkeep_status explain(struct kubectl *kubectl, struct job *job, const char *purpose,
                               const struct buffer *printed, cellkeep_error **error)
{
    enum job_phase phase = job->phase;
    if (phase == JOB_RUNNING)
        stream_send(&kubectl->stream, (struct packet){REQUEST_KILL, job->channel});
    stream_forget(&kubectl->stream, job);
    if (phase == JOB_NO_PROGRAM && job->value == ENOENT)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "--kubernetes needs kubectl, 1.23 or later, on PATH");
    errno = job->value;
    if (phase == JOB_NO_PROGRAM || phase == JOB_NO_FOLDER)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot run kubectl");
    int size = (int)printed->size - text_ends(buffer_text(printed), "\n");
    return fail(error, CELLKEEP_UNAVAILABLE, "cannot %s: kubectl %s%s%.*s", purpose,
                phase == JOB_RUNNING ? "does not answer" : "failed", size ? "\n" : "", size,
                buffer_text(printed));
}

static void keep_printed(void *owner, bool is_stderr, const char *data, size_t size)
{
    struct printed *printed = owner;
    buffer_keep_tail(is_stderr ? &printed->err : &printed->out, data, size);
}

cellkeep_status kubectl_run(struct kubectl *kubectl, const json_t *argv, const char *purpose,
                            json_t **answer, cellkeep_error **error)
{
    struct printed printed = {BUFFER(8 * MIB), BUFFER(KIB)};
    struct job job = {keep_printed, &printed};
    spawn(kubectl, &job, argv);
    for (int64_t deadline = clock_now() + PATIENCE;
         job.phase == JOB_RUNNING && clock_now() < deadline;)
        await_round(kubectl, deadline);
    AUTO_BUFFER out = printed.out;
    AUTO_BUFFER err = printed.err;
    if (job.phase != JOB_EXITED || job.value)
        return explain(kubectl, &job, purpose, &err, error);
    *answer = json_read(buffer_text(&out), out.size, NULL);
    return *answer ? CELLKEEP_OK
                   : fail(error, CELLKEEP_UNAVAILABLE,
                          "cannot %s: kubectl found no object in it, or several", purpose);
}

cellkeep_status kubectl_start_proxy(struct kubectl *kubectl, const json_t *argv,
                                    cellkeep_error **error)
{
    buffer_free(&kubectl->log);
    spawn(kubectl, &kubectl->proxy, argv);
    for (int64_t deadline = clock_now() + PATIENCE;
         kubectl->proxy.phase == JOB_RUNNING && clock_now() < deadline;) {
        if (strstr(buffer_text(&kubectl->log), "Starting to serve")) {
            buffer_free(&kubectl->log);
            return CELLKEEP_OK;
        }
        await_round(kubectl, deadline);
    }
    return explain(kubectl, &kubectl->proxy, "reach the cluster", &kubectl->log, error);
}

bool kubectl_has_proxy(struct kubectl *kubectl)
{
    while (poll(&(struct pollfd){kubectl->stream.fd, POLLIN}, 1, 0) > 0)
        await_round(kubectl, 0);
    return kubectl->proxy.phase == JOB_RUNNING;
}
