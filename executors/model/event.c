#include "executors/model/event.h"

#include "support/json.h"

#include <string.h>

void events_push(struct events *events, cellkeep_event *event)
{
    *(events->first ? &events->last->next : &events->first) = event;
    events->last = event;
}

cellkeep_event *events_add(struct events *events, cellkeep_event_type type, const char *text,
                           size_t size)
{
    cellkeep_event *event = malloc(sizeof *event);
    char *copy = event ? malloc(size + 1) : NULL;
    if (!copy) {
        free(event);
        return NULL;
    }
    *(char *)mempcpy(copy, text, size) = '\0';
    *event = (cellkeep_event){.type = type, .text = copy, .size = size};
    events_push(events, event);
    return event;
}

cellkeep_event *events_take(struct events *events)
{
    cellkeep_event *event = events->first;
    if (event)
        events->first = TAKE(event->next);
    return event;
}

void events_clear(struct events *events)
{
    while (events->first)
        cellkeep_event_free(events_take(events));
}

void cellkeep_event_free(cellkeep_event *event)
{
    if (!event)
        return;
    free(event->text);
    json_decref(event->detail);
    free(event->detail_text);
    json_decref(event->files);
    free(event->value);
    cellkeep_error_free(event->error);
    cellkeep_result_free(event->result);
    cellkeep_executor_free(event->executor);
    free(event);
}

cellkeep_event_type cellkeep_event_get_type(const cellkeep_event *event)
{
    return event->type;
}

const char *cellkeep_event_text(const cellkeep_event *event, size_t *size)
{
    if (size)
        *size = event->size;
    return event->text ? event->text : "";
}

const char *cellkeep_event_json(cellkeep_event *event)
{
    if (event->detail && !event->detail_text)
        event->detail_text = json_to_text(event->detail);
    return event->detail_text;
}

const char *cellkeep_event_file(const cellkeep_event *event, size_t index)
{
    return json_string_value(json_array_get(event->files, index));
}

size_t cellkeep_event_call_id(const cellkeep_event *event)
{
    return event->call_id;
}

const void *cellkeep_event_value(const cellkeep_event *event, size_t *size)
{
    if (size)
        *size = event->value_size;
    return event->value;
}

const cellkeep_error *cellkeep_event_error(const cellkeep_event *event)
{
    return event->error;
}

cellkeep_result *cellkeep_event_take_result(cellkeep_event *event)
{
    return TAKE(event->result);
}

cellkeep_executor *cellkeep_event_take_executor(cellkeep_event *event)
{
    return TAKE(event->executor);
}
