#include "executors/places/internal.h"
#include "executors/places/workspace/orders.h"
#include "support/files.h"
#include "support/json.h"
#include "support/remove.h"
#include "support/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

cellkeep_status fork_folder_make(struct place *place, const struct place *source, char **inner,
                                 cellkeep_error **error)
{
    struct workspace *workspace = &place->workspace;
    char token[9];
    text_random(token, sizeof token);
    AUTO_FREE char *run_dir = realpath(source->workspace.outer[RUN_FOLDER], NULL);
    AUTO_FREE char *path = run_dir ? text_format("%s/work-%s", run_dir, token) : NULL;
    int fd = path && mkdir(path, 0777) == 0
                 ? open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                 : -1;
    if (fd < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make the fork's work directory");
    workspace->fork_folder = (struct fork_folder){TAKE(path), fd};
    AUTO_FREE char *held = text_format("/proc/%d/fd/%d", (int)getpid(), fd);
    if (held && source->traits.has_other_user)
        folder_share(held);
    /* Code could put a link in its place, and so lead the caller out of a closed place. */
    bool is_exposed =
        source->shares_folders && cellkeep_options_place_is(place->options, CELLKEEP_PLACE_CLOSED);
    workspace->outer[WORK_FOLDER] = is_exposed ? TAKE(held) : strdup(workspace->fork_folder.path);
    *inner = text_format("%s/work-%s", source->workspace.inner[RUN_FOLDER], token);
    return workspace->outer[WORK_FOLDER] && *inner ? CELLKEEP_OK : fail_memory(error);
}

void place_fill_fork(struct place *source, struct place *fork)
{
    struct fork_folder *own = &source->workspace.fork_folder;
    json_auto_t *argv = json_array();
    json_add_raw(argv, "/proc/%d/exe", source->stream.pid);
    json_add_raw(argv, "clone");
    json_add_raw(argv, "%s", place_folder(source, WORK_FOLDER));
    json_add_raw(argv, "%s", place_folder(fork, WORK_FOLDER));
    place_forget(source, &own->filling);
    buffer_free(&own->fault);
    own->fault = BUFFER(PATH_MAX);
    own->filling = (struct job){.on_output = job_keep_tail, .owner = &own->fault};
    place_spawn(source, &own->filling, WORK_FOLDER, argv, NULL);
}

bool place_has_filled_fork(struct place *source, cellkeep_error **error)
{
    const struct fork_folder *own = &source->workspace.fork_folder;
    const struct job *job = &own->filling;
    bool has_exited = job->phase == JOB_EXITED && WIFEXITED(job->value);
    if (job->phase != JOB_RUNNING && (!has_exited || job->value))
        fail(error, CELLKEEP_UNAVAILABLE, "cannot copy %s for the fork: %s",
             own->fault.size ? own->fault.data : "the work directory",
             has_exited ? explain_file_failure(WEXITSTATUS(job->value)) : "the copy was cut short");
    return job->phase != JOB_RUNNING;
}

static void remove_and_free(void *path)
{
    remove_tree(path);
    free(path);
}

bool fork_folder_remove(struct place *place)
{
    struct fork_folder *folder = &place->workspace.fork_folder;
    buffer_free(&folder->fault);
    if (folder->path) {
        close(folder->fd);
        task_start(&folder->removal, place->loop, remove_and_free, TAKE(folder->path));
    }
    return task_has_ended(&folder->removal);
}
