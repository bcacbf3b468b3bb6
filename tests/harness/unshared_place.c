/* A place that shares no folder and no socket with the library: a supervisor in mount, network and
 * pid namespaces of its own, reached through its stdin and stdout alone. A program gets it by
 * linking with --wrap=place_kind_for, and an executor by the option env=CELLKEEP_TEST_PLACE=KIND.
 *
 * With the kind "unshared", the far work directory is in memory. With "mounted" it is a mount of
 * the one that the options name, so nothing is copied; the library still has only the stream. */
#include "tests/harness/unshared_place.h"

#include "executors/link/supervisor_program.h"
#include "executors/model/options.h"
#include "executors/places/environment.h"
#include "executors/places/internal.h"
#include "support/json.h"
#include "support/spawn.h"
#include "support/text.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define FAR_WORK_DIR "/run/work"
#define FAR_RUN_DIR "/run/cellkeep"

struct far_end {
    struct remote_link link;
    pid_t pid;
    unsigned cuts_before;
};

static atomic_uint cuts;

void unshared_cut_links(void)
{
    cuts++;
}

static bool is_cut(const struct remote_link *link)
{
    return ((const struct far_end *)link)->cuts_before != cuts;
}

static bool is_chosen(const cellkeep_options *options, const char *kind)
{
    const json_t *env = options_list(options, CELLKEEP_OPTION_ENV);
    AUTO_FREE char *wanted = text_format("CELLKEEP_TEST_PLACE=%s", kind);
    for (size_t i = 0; i < json_array_size(env); i++)
        if (text_equals(json_string_value(json_array_get(env, i)), wanted))
            return true;
    return false;
}

static void add_words(json_t *argv, const char *const *words)
{
    while (*words)
        json_add_raw(argv, "%s", *words++);
}

#define ADD(argv, ...) add_words(argv, (const char *const[]){__VA_ARGS__, NULL})

static json_t *command_line(const struct place *place)
{
    const char *work_dir = place_folder_for_caller(place, WORK_FOLDER), *name;
    json_t *argv = json_array(), *value;
    ADD(argv, "bwrap", "--unshare-net", "--unshare-pid", "--as-pid-1", "--unshare-ipc",
        "--dev-bind", "/", "/", "--proc", "/proc", "--tmpfs", "/run", "--dir", FAR_RUN_DIR, "--dir",
        "/run/home", "--dir", "/run/tmp");
    if (!place->link.traits.has_work_dir_mounted)
        ADD(argv, "--dir", FAR_WORK_DIR);
    else
        ADD(argv, "--bind", work_dir, FAR_WORK_DIR);
    /* If the caller has died meanwhile, bwrap must not make its folder again to mount on it. */
    const char *folder = place->link.host_supervisor->folder;
    AUTO_FREE char *parent = strndup(folder, (size_t)(strrchr(folder, '/') - folder));
    ADD(argv, "--ro-bind", parent, parent);
    /* A path of the caller's that reaches the far end must lead nowhere. */
    ADD(argv, "--tmpfs", work_dir, "--tmpfs", folder, "--clearenv");
    json_object_foreach(place->env, name, value)
        ADD(argv, "--setenv", name, json_string_value(value));
    ADD(argv, "/proc/self/fd/3", "container");
    return argv;
}

static int spawn(pid_t *pid, const json_t *argv, int stream, int program)
{
    AUTO_FREE const char **words = calloc(json_array_size(argv) + 1, sizeof *words);
    for (size_t i = 0; words && i < json_array_size(argv); i++)
        words[i] = json_string_value(json_array_get(argv, i));
    struct spawning how = {"bwrap",       (char **)words, NULL, stream,
                           STDERR_FILENO, &program,       1,    .is_detached = true};
    return words ? spawn_program(pid, &how) : ENOMEM;
}

static ssize_t far_send(struct remote_link *link, const char *data, size_t size)
{
    return is_cut(link) ? (ssize_t)size : send(link->fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static ssize_t far_receive(struct remote_link *link, char *data, size_t size)
{
    ssize_t got = recv(link->fd, data, size, MSG_DONTWAIT);
    if (!is_cut(link))
        return got;
    /* Not even the end comes through; the pause keeps that from being a busy loop. */
    usleep(1000);
    errno = EAGAIN;
    return -1;
}

static void far_close(struct remote_link *link)
{
    AUTO_FREE struct far_end *far = (struct far_end *)link;
    if (!is_cut(link))
        shutdown(link->fd, SHUT_RDWR);
    waitpid(far->pid, NULL, 0);
    close(link->fd);
}

static cellkeep_status unshared_open(struct place *place, cellkeep_error **error)
{
    TRY(link_name_folders(&place->link, FAR_WORK_DIR, FAR_RUN_DIR, error));
    environment_put(place->env, "PATH=/usr/local/bin:/usr/bin:/bin");
    environment_put(place->env, "HOME=/run/home");
    environment_put(place->env, "TMPDIR=/run/tmp");
    place->is_initialised = false;
    place->link.traits.has_work_dir_mounted = is_chosen(place->link.options, "mounted");
    if (!place->image)
        place->image = strdup("of this machine");
    int ends[2];
    struct far_end *far = calloc(1, sizeof *far);
    if (!far || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        abort();
    far->link = (struct remote_link){ends[0], far_send, far_receive, far_close};
    far->cuts_before = cuts;
    AUTO_CLOSE int theirs = ends[1];
    json_auto_t *argv = command_line(place);
    int failure = spawn(&far->pid, argv, theirs, program_acquire(NULL));
    program_release();
    if (!failure)
        return remote_open(&place->link, &far->link, error);
    close(far->link.fd);
    free(far);
    errno = failure;
    return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot run bwrap");
}

static const struct place_kind unshared_place = {
    .traits = {.started_thing = "far supervisor", .lifeline = "far supervisor"},
    .delay = "the far supervisor did not answer",
    .open = unshared_open,
};

const struct place_kind *__real_place_kind_for(const cellkeep_options *options);
const struct place_kind *__wrap_place_kind_for(const cellkeep_options *options);

const struct place_kind *__wrap_place_kind_for(const cellkeep_options *options)
{
    return is_chosen(options, "unshared") || is_chosen(options, "mounted")
               ? &unshared_place
               : __real_place_kind_for(options);
}
