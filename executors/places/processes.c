/* Starting and stopping what runs in a place. */
#include "executors/model/options.h"
#include "executors/places/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static void add_texts(struct buffer *payload, const json_t *texts)
{
    for (size_t i = 0; i < json_array_size(texts); i++)
        packet_add_text(payload, json_string_value(json_array_get(texts, i)));
}

void place_spawn(struct place *place, struct job *job, enum place_folder folder, const json_t *argv,
                 const json_t *env)
{
    AUTO_BUFFER payload = BUFFER(PACKET_MAX_SIZE);
    packet_add_text(&payload, place_folder(place, folder));
    add_texts(&payload, argv);
    add_texts(&payload, place->network.variables);
    add_texts(&payload, options_inner_list(place->link.options, CELLKEEP_OPTION_ENV));
    add_texts(&payload, options_inner_list(place->link.options, CELLKEEP_OPTION_SECRET));
    add_texts(&payload, place->job_env);
    add_texts(&payload, env);
    loop_again(place->link.loop);
    if (payload.failed || !json_array_size(argv)) {
        place_forget(place, job);
        job->phase = JOB_NO_PROGRAM;
        job->value = payload.failed ? E2BIG : ENOMEM;
        return;
    }
    link_remake_folder(&place->link, WORK_FOLDER);
    stream_follow(&place->link.stream, job, stream_new_channel(&place->link.stream));
    stream_send(&place->link.stream,
                (struct packet){REQUEST_SPAWN, job->channel, (int32_t)json_array_size(argv),
                                (uint32_t)payload.size, payload.data});
}

void place_forget(struct place *place, struct job *job)
{
    stream_forget(&place->link.stream, job);
}

void place_take_late_output(struct place *place, struct tail *into)
{
    struct tail *late = &place->link.stream.late_output;
    into->dropped += late->dropped;
    tail_add(into, buffer_text(&late->bytes), late->bytes.size);
    tail_clear(late);
}

void place_settle(struct place *place, const struct job *job)
{
    stream_send(&place->link.stream, (struct packet){REQUEST_SETTLE, job->channel});
}

void place_stop(struct place *place, const struct job *job, enum stop_action action, int64_t age,
                const struct buffer *pids)
{
    static const enum packet_type requests[] = {
        [STOP_INTERRUPT] = REQUEST_INTERRUPT,
        [STOP_KILL] = REQUEST_KILL,
        [STOP_SWEEP] = REQUEST_SWEEP,
    };
    AUTO_BUFFER payload = BUFFER(PACKET_MAX_SIZE);
    for (size_t at = 0; at + sizeof(int32_t) <= pids->size; at += sizeof(int32_t)) {
        int32_t pid;
        memcpy(&pid, pids->data + at, sizeof pid);
        packet_add_number(&payload, (uint32_t)pid);
    }
    if (action == STOP_SWEEP)
        place->link.stream.memory_kills = 0;
    int32_t milliseconds = age / MILLISECOND < INT32_MAX ? (int32_t)(age / MILLISECOND) : INT32_MAX;
    stream_send(&place->link.stream, (struct packet){requests[action], job->channel, milliseconds,
                                                     (uint32_t)payload.size, payload.data});
}

/* A number that changes whenever a process begins there; 0 where that cannot be seen. */
static long latest_pid(struct place *place)
{
    char digits[16] = "";
    if (!place->shares_pids)
        return 0;
    if (place->pid_counter < 0)
        place->pid_counter = open("/proc/sys/kernel/ns_last_pid", O_RDONLY | O_CLOEXEC);
    return pread(place->pid_counter, digits, sizeof digits - 1, 0) > 0 ? strtol(digits, NULL, 10)
                                                                       : 0;
}

void place_mark(struct place *place)
{
    place->link.stream.memory_kills = 0;
    place->marked_pid = latest_pid(place);
    stream_send(&place->link.stream, (struct packet){REQUEST_MARK});
}

void place_renew_mark(struct place *place)
{
    place->link.stream.memory_kills = 0;
    if (!place->marked_pid || place->marked_pid != latest_pid(place))
        place_mark(place);
}

void place_reset(struct place *place)
{
    stream_send(&place->link.stream, (struct packet){REQUEST_RESET});
}

bool place_ran_out_of_memory(const struct place *place)
{
    return place->link.stream.memory_kills > 0;
}
