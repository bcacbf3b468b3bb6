/* Events, and the queue from which the caller takes them. */
#pragma once

#include "cellkeep.h"

#include <jansson.h>

struct cellkeep_event {
    struct cellkeep_event *next;
    cellkeep_event_type type;
    char *text;
    size_t size;
    json_t *detail;
    char *detail_text;
    json_t *files;
    /* A call to a tool, and its arguments as code sent them. */
    size_t call_id;
    char *value;
    size_t value_size;
    cellkeep_error *error;
    cellkeep_result *result;
    cellkeep_executor *executor;
};

struct events {
    cellkeep_event *first;
    cellkeep_event *last;
};

void events_push(struct events *events, cellkeep_event *event);
/* Queues an event with a copy of `text`, and lends it for filling in. NULL when out of memory. */
cellkeep_event *events_add(struct events *events, cellkeep_event_type type, const char *text,
                           size_t size);
cellkeep_event *events_take(struct events *events);
void events_clear(struct events *events);
