#include "executors/places/sandbox/sandbox.h"

#include "executors/places/sandbox/bubblewrap.h"
#include "executors/places/sandbox/identities.h"
#include "executors/places/sandbox/variables.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>

struct sandbox {
    /* Found once, before any code has run that could plant more. */
    struct programs programs;
    /* These three only until its supervisor has spoken. */
    int stream;
    int log;
    json_t *identities;
};

static void stop_waiting(struct place *place)
{
    struct sandbox *sandbox = place->state;
    if (sandbox->stream >= 0)
        loop_watch(place->link.loop, sandbox->stream, 0);
    close_descriptor(&sandbox->stream);
    close_descriptor(&sandbox->log);
    json_decref(TAKE(sandbox->identities));
}

static bool sandbox_abort(struct place *place)
{
    struct sandbox *sandbox = place->state;
    if (!sandbox)
        return true;
    stop_waiting(place);
    programs_free(&sandbox->programs);
    free(TAKE(place->state));
    return true;
}

static struct sandbox *sandbox_new(const struct place *place, cellkeep_error **error)
{
    AUTO_FREE struct sandbox *sandbox = malloc(sizeof *sandbox);
    if (!sandbox) {
        fail_memory(error);
        return NULL;
    }
    *sandbox = (struct sandbox){.stream = -1, .log = -1};
    return programs_find(&sandbox->programs, place->link.options, place->env,
                         place->link.outer[WORK_FOLDER], error) == CELLKEEP_OK
               ? TAKE(sandbox)
               : NULL;
}

static bool ask_for_sender(int socket, int is_wanted)
{
    return setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &is_wanted, sizeof is_wanted) == 0;
}

static cellkeep_status sandbox_open(struct place *place, cellkeep_error **error)
{
    const char *inner = cellkeep_options_text(place->link.options, CELLKEEP_OPTION_INNER_WORK_DIR);
    AUTO_FREE char *wished = place_wished_work_dir(place);
    inner = inner ? inner : wished;
    TRY(link_name_folders(&place->link, inner ? inner : place->link.outer[WORK_FOLDER],
                          SANDBOX_RUN_DIR, error));
    if (!place->state && !(place->state = sandbox_new(place, error)))
        return CELLKEEP_UNAVAILABLE;
    struct sandbox *sandbox = place->state;
    stop_waiting(place);
    link_remake_folder(&place->link, WORK_FOLDER);
    sandbox->identities = json_object();
    CLEANUP(layout_free) struct layout layout = {.mounts = {.identities = sandbox->identities}};
    TRY(layout_make(&layout, place, &sandbox->programs, error));
    json_decref(place->env);
    if (!(place->env = variables_for_sandbox(place->link.options, &layout)))
        return fail_memory(error);
    place->shares_pids = true;
    /* A new sandbox has none of what the init command did. */
    place->is_initialised = false;

    int ends[2];
    if ((sandbox->log = memfd_create("cellkeep-sandbox", MFD_CLOEXEC)) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot prepare the sandbox");
    sandbox->stream = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    if (!ask_for_sender(sandbox->stream, true))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot prepare the sandbox");
    return bubblewrap_start(place, &layout, theirs, sandbox->log, error);
}

static cellkeep_status explain_failure(const struct sandbox *sandbox, cellkeep_error **error)
{
    char log[2 * KIB] = "";
    ssize_t size = pread(sandbox->log, log, sizeof log - 1, 0);
    if (size > 0 && log[size - 1] == '\n')
        log[size - 1] = '\0';
    if (strstr(log, NO_PROCESS_LIMIT))
        return fail(error, CELLKEEP_INVALID,
                    "a sandbox cannot hold --pids-limit here: that takes Linux 5.14 or later, and "
                    "a caller who is not root. Leave it out, or use --docker");
    return bubblewrap_explain(log, error);
}

/* As recv, but the byte stays, and Linux says who sent it. */
static ssize_t peek(int socket, struct ucred *sender)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof *sender)];
    } control = {0};
    struct msghdr message = {
        .msg_iov = &(struct iovec){&(char){0}, 1},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof control,
    };
    ssize_t size = recvmsg(socket, &message, MSG_PEEK | MSG_DONTWAIT);
    memcpy(sender, control.room + CMSG_LEN(0), sizeof *sender);
    return size;
}

static cellkeep_status check_mounts(const struct sandbox *sandbox, pid_t pid,
                                    cellkeep_error **error)
{
    const char *changed = identities_find_changed(sandbox->identities, pid);
    return changed
               ? fail(error, CELLKEEP_UNAVAILABLE,
                      "%s was replaced while the sandbox was being made, so nothing ran", changed)
               : CELLKEEP_OK;
}

static cellkeep_status sandbox_advance(struct place *place, cellkeep_error **error)
{
    struct sandbox *sandbox = place->state;
    struct ucred sender;
    ssize_t size = peek(sandbox->stream, &sender);
    if (size < 0 && errno == EAGAIN)
        return loop_watch(place->link.loop, sandbox->stream, EPOLLIN) ? CELLKEEP_OK
                                                                      : fail_memory(error);
    cellkeep_status status =
        size > 0 ? check_mounts(sandbox, sender.pid, error) : explain_failure(sandbox, error);
    if (status != CELLKEEP_OK) {
        stop_waiting(place);
        return status;
    }
    place->link.host_supervisor->enclosed = sender.pid;
    ask_for_sender(sandbox->stream, false);
    /* The sandbox lasts as long as the stream, and so must outlive this place if a fork does. */
    int *lifeline = &place->link.host_supervisor->lifeline;
    loop_watch(place->link.loop, sandbox->stream, 0);
    close_descriptor(lifeline);
    *lifeline = take_descriptor(&sandbox->stream);
    stop_waiting(place);
    stream_open(&place->link.stream, *lifeline);
    return stream_is_open(&place->link.stream) ? CELLKEEP_OK : fail_memory(error);
}

static pid_t sandbox_find_supervisor(const struct place *place)
{
    return place->link.host_supervisor->enclosed;
}

const struct place_kind sandbox_place = {
    .traits =
        {
            .shares_folders = true,
            .started_thing = "sandbox",

            .has_our_programs = true,
            .guards_work_dir = true,
            .is_offline = true,
            .lifeline = "sandbox",
        },
    .delay = "bubblewrap did not make the sandbox",
    .open = sandbox_open,
    .advance = sandbox_advance,
    .abort = sandbox_abort,
    .find_supervisor = sandbox_find_supervisor,
};
