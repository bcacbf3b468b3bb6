#include "executors/tools/host_program.h"

#include "executors/link/host_supervisor.h"
#include "executors/link/supervisor_program.h"
#include "executors/places/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define OWN_WORDS 4

/* `theirs` are its three streams. Returns an errno. */
static int spawn(pid_t *pid, int supervisor, const char *folder, const json_t *words,
                 json_t *additions, const int *theirs)
{
    json_auto_t *env = environment_for_own_program();
    AUTO_FREE char **argv = calloc(OWN_WORDS + json_array_size(words) + 1, sizeof *argv);
    if (!argv || json_object_update(env, additions) < 0)
        return ENOMEM;
    char owner[16];
    snprintf(owner, sizeof owner, "%d", (int)getpid());
    argv[0] = "cellkeep-supervisor";
    argv[1] = "program";
    argv[2] = owner;
    argv[3] = (char *)folder;
    for (size_t i = 0; i < json_array_size(words); i++)
        argv[OWN_WORDS + i] = (char *)json_string_value(json_array_get(words, i));
    return host_supervisor_spawn_with(pid, supervisor, theirs[0], argv, env, theirs + 1, 2);
}

cellkeep_status host_program_start(struct host_program *program, const char *folder,
                                   const json_t *argv, json_t *additions, cellkeep_error **error)
{
    int supervisor = program_acquire(error);
    if (supervisor < 0)
        return CELLKEEP_UNAVAILABLE;
    int input[2] = {-1, -1}, output[2] = {-1, -1}, errors[2] = {-1, -1};
    bool has_streams = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, input) == 0 &&
                       pipe2(output, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0;
    int ours[] = {input[0], output[0], errors[0]}, theirs[] = {input[1], output[1], errors[1]};
    pid_t pid = 0;
    int failure = has_streams ? spawn(&pid, supervisor, folder, argv, additions, theirs) : errno;
    program_release();
    for (size_t i = 0; i < COUNT(ours); i++) {
        close_descriptor(&theirs[i]);
        if (failure)
            close_descriptor(&ours[i]);
        else
            fcntl(ours[i], F_SETFL, O_NONBLOCK);
    }
    *program = (struct host_program){failure ? 0 : pid, ours[0], ours[1], ours[2]};
    errno = failure;
    return failure ? fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start a process")
                   : CELLKEEP_OK;
}

void host_program_dismiss(const struct host_program *program)
{
    /* Unlike close, shutdown works even if a fork of the caller holds a copy. */
    shutdown(program->input, SHUT_WR);
}

void host_program_forget(struct host_program *program, bool has_ended)
{
    host_program_dismiss(program);
    close_descriptor(&program->input);
    close_descriptor(&program->output);
    close_descriptor(&program->errors);
    if (!has_ended || waitpid(program->pid, NULL, 0) < 0)
        reap_later(program->pid);
    program->pid = 0;
}
