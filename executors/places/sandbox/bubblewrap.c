#include "executors/places/sandbox/bubblewrap.h"

#include "executors/places/interpreters.h"
#include "stream/packet.h"
#include "support/embedded.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <sys/mman.h>

#define SUPERVISOR_PATH SANDBOX_OWN_DIR "/cellkeep-supervisor"
/* As bubblewrap gets them, after its standard three. */
#define ARGUMENTS_FD "3"
#define SUPERVISOR_FD "4"

#define INSTALL "install the package bubblewrap, 0.5 or later (sudo apt install bubblewrap)"
#define LOAD_PROFILE                                                                               \
    "AppArmor keeps user namespaces from bubblewrap, as on Ubuntu 24.04; load its profile with "   \
    "`sudo apt install apparmor-profiles && sudo cp "                                              \
    "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && sudo "           \
    "apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`"
#define ALLOW_NAMESPACES                                                                           \
    "user namespaces are refused here; allow them with `sudo sysctl "                              \
    "user.max_user_namespaces=15000`, and `kernel.unprivileged_userns_clone=1` where that "        \
    "exists. Inside a container, its seccomp profile must allow them"

/* It runs with all of the caller's rights, so it must not be one that code could have put there. */
static char *find_program(struct mounts *mounts)
{
    AUTO_FREE char *folders = strdup(path_from_env("PATH") ? path_from_env("PATH") : SYSTEM_PATH);
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = *folder == '/' ? text_format("%s/bwrap", folder) : NULL;
        AUTO_FREE char *real =
            path && access(path, X_OK) == 0 ? mounts_resolve(mounts, path) : NULL;
        if (real && mounts_at(mounts, real) != MOUNT_WRITE)
            return TAKE(real);
    }
    return NULL;
}

static int file_in_memory(const void *data, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("cellkeep-sandbox", MFD_CLOEXEC);
    return fd >= 0 && file_write_all(fd, data, size) && lseek(fd, 0, SEEK_SET) == 0
               ? take_descriptor(&fd)
               : -1;
}

/* In a file, the environment is in no command line, and LD_PRELOAD does not act on bubblewrap. */
static int write_arguments(struct mounts *mounts, const struct place *place)
{
    json_auto_t *words =
        json_pack("[ssss ss ss ss]", "--unshare-user", "--unshare-pid", "--unshare-net",
                  "--unshare-ipc", "--as-pid-1", "--die-with-parent", "--cap-drop", "ALL",
                  "--chdir", place_folder(place, WORK_FOLDER));
    json_auto_t *last =
        json_pack("[sssss]", "--perms", "0555", "--file", SUPERVISOR_FD, SUPERVISOR_PATH);
    if (!mounts_add_arguments(mounts, words, last) || json_array_extend(words, last) < 0)
        return -1;
    AUTO_BUFFER text = BUFFER(64 * MIB);
    const char *name;
    json_t *value;
    for (size_t i = 0; i < json_array_size(words); i++)
        packet_add_text(&text, json_string_value(json_array_get(words, i)));
    json_object_foreach(place->env, name, value) {
        packet_add_text(&text, "--setenv");
        packet_add_text(&text, name);
        packet_add_text(&text, json_string_value(value));
    }
    return text.failed ? -1 : file_in_memory(text.data, text.size);
}

cellkeep_status bubblewrap_start(struct place *place, struct layout *layout, int stream, int log,
                                 cellkeep_error **error)
{
    AUTO_FREE char *program = find_program(&layout->mounts);
    if (!program)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "--sandbox needs bwrap on PATH, where code cannot write; " INSTALL);
    /* A copy, since code must not reach the one that supervisors outside run from. */
    const struct embedded_file *embedded = embedded_find("/cellkeep-supervisor");
    AUTO_CLOSE int supervisor = file_in_memory(embedded->data, embedded_size(embedded));
    AUTO_CLOSE int arguments = write_arguments(&layout->mounts, place);
    if (supervisor < 0 || arguments < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot prepare the sandbox");

    char pids[32];
    snprintf(pids, sizeof pids, "%.0f",
             cellkeep_options_number(place->link.options, CELLKEEP_OPTION_PIDS_LIMIT));
    bool is_asked_for = cellkeep_options_is_set(place->link.options, CELLKEEP_OPTION_PIDS_LIMIT);
    struct enclosure enclosure = {
        {program, "--args", ARGUMENTS_FD, (SUPERVISOR_PATH), "sandbox", pids,
         is_asked_for ? "required" : "optional"},
        {stream, stream, log, arguments, supervisor},
    };
    return host_supervisor_enclose(place->link.host_supervisor, place->env, &enclosure, error);
}

static const char *remedy_for(const char *log)
{
    static const struct {
        const char *sign;
        const char *remedy;
    } causes[] = {
        {"setting up uid map: Permission denied", LOAD_PROFILE},
        {"RTM_NEWADDR: Operation not permitted", LOAD_PROFILE},
        {"new namespace", ALLOW_NAMESPACES},
        {"user namespaces", ALLOW_NAMESPACES},
        {"mount proc", "it needs a /proc of which nothing is masked; in a container, that is "
                       "`--security-opt systempaths=unconfined`"},
        {"Unknown option", INSTALL},
    };
    for (size_t i = 0; i < COUNT(causes); i++)
        if (strstr(log, causes[i].sign))
            return causes[i].remedy;
    return "--docker is the other closed place on this machine";
}

cellkeep_status bubblewrap_explain(const char *log, cellkeep_error **error)
{
    return fail(error, CELLKEEP_UNAVAILABLE,
                "the sandbox could not be made, so nothing ran; %s%s%s", remedy_for(log),
                *log ? "\n" : "", log);
}
