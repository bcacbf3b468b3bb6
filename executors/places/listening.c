#include "executors/places/listening.h"

#include "executors/link/inlet.h"
#include "executors/places/internal.h"
#include "support/text.h"

#include <sys/epoll.h>

struct place_listener {
    struct place_listener *next;
    struct place *place;
    struct inlet inlet;
    bool has_more;
    /* Random, since forks share a run folder. */
    char name[9];
};

static void stop(struct place_listener *listener)
{
    if (inlet_fd(&listener->inlet) >= 0)
        loop_watch(listener->place->link.loop, inlet_fd(&listener->inlet), 0);
    inlet_close(&listener->inlet);
}

static cellkeep_status start(struct place_listener *listener, cellkeep_error **error)
{
    stop(listener);
    TRY(inlet_open(&listener->inlet, &listener->place->link, listener->name, 0, error));
    return loop_watch(listener->place->link.loop, inlet_fd(&listener->inlet), EPOLLIN)
               ? CELLKEEP_OK
               : fail_memory(error);
}

cellkeep_status listeners_start(struct place *place, cellkeep_error **error)
{
    for (struct place_listener *each = place->listeners; each; each = each->next)
        TRY(start(each, error));
    return CELLKEEP_OK;
}

void listeners_stop(struct place *place)
{
    for (struct place_listener *each = place->listeners; each; each = each->next)
        stop(each);
}

struct place_listener *place_listen(struct place *place)
{
    struct place_listener *listener = malloc(sizeof *listener);
    if (!listener)
        return NULL;
    *listener = (struct place_listener){place->listeners, place, INLET_CLOSED};
    text_random(listener->name, sizeof listener->name);
    place->listeners = listener;
    bool is_up = place->phase == PLACE_INITIALISING || place->phase == PLACE_OPEN;
    if (is_up && start(listener, NULL) != CELLKEEP_OK)
        place_listener_free(TAKE(listener));
    return listener;
}

void place_listener_free(struct place_listener *listener)
{
    if (!listener)
        return;
    struct place_listener **at = &listener->place->listeners;
    while (*at != listener)
        at = &(*at)->next;
    *at = listener->next;
    stop(listener);
    free(listener);
}

char *place_listener_path(const struct place_listener *listener)
{
    const char *folder = place_folder(listener->place, RUN_FOLDER);
    return folder ? text_format("%s/%s", folder, listener->name) : NULL;
}

int place_listener_accept(struct place_listener *listener)
{
    struct inlet *inlet = &listener->inlet;
    if (!listener->has_more && !loop_take_ready(listener->place->link.loop, inlet_fd(inlet)))
        return -1;
    int fd = inlet_accept(inlet);
    listener->has_more = fd >= 0;
    return fd;
}
