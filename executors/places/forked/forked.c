#include "executors/places/forked/forked.h"

#include "support/text.h"

#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>

struct guest {
    /* The kind of place that the executor's options ask for, which a later start gets. */
    const struct place_ops *own_ops;
    struct sockaddr_un address;
    int listener;
    int stream;
};

static void stop_listening(struct place *place, struct guest *guest)
{
    if (guest->listener < 0)
        return;
    loop_watch(place->loop, guest->listener, 0);
    close_descriptor(&guest->listener);
    unlink(guest->address.sun_path);
}

static cellkeep_status guest_open(struct place *place, cellkeep_error **error)
{
    const struct guest *guest = place->state;
    if (guest->listener < 0)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "the place that this forked session ran in has ended; stop and start it");
    return CELLKEEP_OK;
}

static cellkeep_status guest_advance(struct place *place, cellkeep_error **error)
{
    struct guest *guest = place->state;
    guest->stream = accept4(guest->listener, NULL, NULL, SOCK_CLOEXEC);
    if (guest->stream < 0 && (errno == EAGAIN || errno == EINTR))
        return CELLKEEP_OK;
    cellkeep_status status = CELLKEEP_OK;
    if (guest->stream < 0)
        status = fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot take up the forked session");
    else
        link_open(&place->link, place->loop, guest->stream);
    stop_listening(place, guest);
    return status;
}

static bool guest_abort(struct place *place)
{
    AUTO_FREE struct guest *guest = TAKE(place->state);
    stop_listening(place, guest);
    shutdown(guest->stream, SHUT_RDWR);
    close_descriptor(&guest->stream);
    place->ops = guest->own_ops;
    return true;
}

static cellkeep_status listen_for_supervisor(struct place *place, char **inner_path,
                                             cellkeep_error **error)
{
    static const struct place_ops ops = {guest_open, guest_advance, guest_abort};
    struct guest *guest = malloc(sizeof *guest);
    if (!guest)
        return fail_memory(error);
    *guest = (struct guest){place->ops, {.sun_family = AF_UNIX}, -1, -1};
    place->state = guest;
    place->ops = &ops;
    char token[9];
    text_random(token, sizeof token);
    snprintf(guest->address.sun_path, sizeof guest->address.sun_path, "%s/%s", place->run_dir,
             token);
    guest->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (guest->listener < 0 ||
        bind(guest->listener, (struct sockaddr *)&guest->address, sizeof guest->address) < 0 ||
        listen(guest->listener, 1) < 0 || !loop_watch(place->loop, guest->listener, EPOLLIN))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot listen for the forked session");
    place_share(place, guest->address.sun_path);
    *inner_path = text_format("%s/%s", place->inner_run_dir, token);
    return *inner_path ? CELLKEEP_OK : fail_memory(error);
}

static char *copy_text(const char *text)
{
    return text ? strdup(text) : NULL;
}

cellkeep_status guest_place_prepare(struct place *place, const struct place *source, bool fresh,
                                    char **socket, cellkeep_error **error)
{
    place->phase = PLACE_DOWN;
    place->env = json_deep_copy(source->env);
    place->container = copy_text(source->container);
    place->image = copy_text(source->image);
    place->offline = source->offline;
    place->shares_pids = source->shares_pids;
    place->foreign_user = source->foreign_user;
    place->memory_limit = source->memory_limit;
    place->initialised = !fresh;
    place->work_dir = fresh ? NULL : strdup(source->work_dir);
    struct keeper *keeper =
        fresh ? keeper_new(place->env, source->keeper, error) : keeper_share(source->keeper);
    TRY(keeper ? place_furnish(place, keeper, error) : CELLKEEP_UNAVAILABLE);
    place->inner_work_dir = strdup(fresh ? place->work_dir : source->inner_work_dir);
    place->inner_run_dir = strdup(fresh ? place->run_dir : source->inner_run_dir);
    if (!place->env || !place->inner_work_dir || !place->inner_run_dir)
        return fail_memory(error);
    return listen_for_supervisor(place, socket, error);
}
