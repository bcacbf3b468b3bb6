#include "executors/places/container/common/progress_queue.h"

#include "support/json.h"
#include "support/lock.h"

#include <string.h>

#define MAX_WAITING_LINES 1000

struct progress_queue progress_queue_new(struct loop *loop)
{
    return (struct progress_queue){loop, PTHREAD_MUTEX_INITIALIZER, json_array()};
}

void progress_queue_add(void *queue, const char *line)
{
    struct progress_queue *own = queue;
    LOCK_SCOPE(&own->lock);
    if (json_array_size(own->lines) < MAX_WAITING_LINES)
        json_array_append_new(own->lines, json_from_bytes(line, strlen(line)));
    loop_ring(own->loop);
}

void progress_queue_pass_on(struct progress_queue *queue, struct events *events)
{
    LOCK_SCOPE(&queue->lock);
    size_t index;
    json_t *line;
    json_array_foreach(queue->lines, index, line)
        events_add(events, CELLKEEP_EVENT_PROGRESS, json_string_value(line),
                   json_string_length(line));
    json_array_clear(queue->lines);
}

void progress_queue_free(struct progress_queue *queue)
{
    json_decref(TAKE(queue->lines));
    pthread_mutex_destroy(&queue->lock);
}
