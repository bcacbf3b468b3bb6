/* Whatever code sends to its tools' socket, the caller sees only calls to its own tools, with an
 * object of arguments, and each is answered or dropped. */
#include "executors/tools/tool_calls.h"
#include "support/handles.h"
#include "tests/fuzz/fuzz.h"

#include <sys/socket.h>

#define CONNECTIONS 4
#define LIMIT 300

struct scene {
    struct loop loop;
    struct events events;
    struct tool_calls calls;
    size_t announced, ended;
};

static void check_call(cellkeep_event *event)
{
    size_t size;
    const char *json = cellkeep_event_json(event);
    REQUIRE(text_among(cellkeep_event_text(event, NULL), "answered ignored"));
    REQUIRE(*json == '{' && !text_find_invalid(json, strlen(json)));
    REQUIRE(cellkeep_event_value(event, &size) && size <= LIMIT);
}

static void take_events(struct scene *scene)
{
    for (cellkeep_event *event; (event = events_take(&scene->events)); cellkeep_event_free(event)) {
        if (event->type == CELLKEEP_EVENT_TOOL_DROPPED) {
            scene->ended++;
            continue;
        }
        check_call(event);
        REQUIRE(event->call_id == ++scene->announced);
        if (text_equals(event->text, "answered")) {
            struct buffer frame = tool_frame("", event->value, event->value_size);
            tool_calls_answer(&scene->calls, event->call_id, TOOL_OK, frame, NULL);
            scene->ended++;
        }
    }
}

static void run_round(struct scene *scene)
{
    loop_begin_round(&scene->loop);
    tool_calls_advance(&scene->calls);
    REQUIRE(scene->calls.held <= LIMIT);
    take_events(scene);
}

/* A record's first byte picks a connection. Alone it hangs up, and else the rest is sent. */
static void play(struct scene *scene, const char *record, size_t size, int fds[CONNECTIONS])
{
    int *fd = &fds[(unsigned char)*record % CONNECTIONS], pair[2];
    if (*fd < 0) {
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
        tool_calls_admit(&scene->calls, pair[0]);
        *fd = pair[1];
    }
    if (size == 1)
        close_descriptor(fd);
    else
        send(*fd, record + 1, size - 1, MSG_NOSIGNAL);
    run_round(scene);
    run_round(scene);
}

static void check_log(struct scene *scene)
{
    json_auto_t *result = json_object();
    tool_log_take(&scene->calls.log, result);
    json_t *entries = json_object_get(result, "tool_calls"), *entry;
    size_t index,
        omitted = (size_t)json_integer_value(json_object_get(result, "tool_calls_omitted"));
    REQUIRE(json_array_size(entries) + omitted == scene->announced);
    json_array_foreach(entries, index, entry)
        REQUIRE(json_text_or(entry, "status", NULL) && json_text_or(entry, "arguments", NULL));
}

void fuzz(const char *data, size_t size)
{
    AUTO(cellkeep_options) *options = cellkeep_options_new();
    cellkeep_options_set_number(options, CELLKEEP_OPTION_MAX_TOOL_ARGUMENTS, LIMIT, NULL);
    cellkeep_options_set_tool(options, "answered", NULL, NULL, NULL);
    cellkeep_options_set_tool(options, "ignored", NULL, NULL, NULL);
    struct scene scene = {0};
    REQUIRE(loop_open(&scene.loop, NULL) == CELLKEEP_OK);
    tool_calls_init(&scene.calls, &scene.loop, &scene.events, options);
    tool_calls_begin_block(&scene.calls);

    int fds[CONNECTIONS] = {-1, -1, -1, -1};
    for (const char *end = data + size, *record; data < end;) {
        size_t record_size = take_record(&data, end, &record);
        if (record_size)
            play(&scene, record, record_size, fds);
    }
    tool_calls_end_block(&scene.calls);
    take_events(&scene);
    REQUIRE(scene.ended == scene.announced && !scene.calls.count && !scene.calls.held);
    check_log(&scene);

    for (size_t i = 0; i < CONNECTIONS; i++)
        close_descriptor(&fds[i]);
    tool_calls_free(&scene.calls);
    loop_close(&scene.loop);
}
