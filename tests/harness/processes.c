#include "tests/harness/processes.h"

#include "support/files.h"
#include "tests/harness/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

double slack(void)
{
    const char *given = getenv("CELLKEEP_TEST_SLACK");
    return given ? strtod(given, NULL) : 3;
}

double seconds_since(int64_t begun)
{
    return (double)(clock_now() - begun) / SECOND;
}

const char *process_mark(void)
{
    return format("CELLKEEP_TEST_MARK=%s", scratch());
}

const char *process_file(pid_t pid, const char *name)
{
    struct buffer *text = new_buffer();
    file_read(format("/proc/%d/%s", pid, name), text);
    for (size_t i = 0; i < text->size; i++)
        if (!text->data[i])
            text->data[i] = ' ';
    return buffer_text(text);
}

json_t *find_processes(const char *part)
{
    json_t *found = parse("{}");
    DIR *listing = opendir("/proc");
    for (struct dirent *entry; (entry = readdir(listing));) {
        size_t mark = keep_mark();
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid && strstr(process_file(pid, "environ"), process_mark())) {
            const char *command = process_file(pid, "cmdline");
            if (strstr(command, part))
                json_object_set_new(found, entry->d_name,
                                    json_from_bytes(command, strlen(command)));
        }
        keep_release(mark);
    }
    closedir(listing);
    return found;
}

size_t count_processes(const char *part)
{
    return json_object_size(find_processes(part));
}

size_t process_memory(pid_t pid, const char *field)
{
    const char *line = strstr(process_file(pid, "status"), field);
    REQUIRE(line, "process %d has no %s", pid, field);
    return KIB * strtoul(line + strlen(field) + 1, NULL, 10);
}

size_t count_descriptors(void)
{
    size_t count = 0;
    for (const char *names = list_folder("/proc/self/fd"); *names; names++)
        count += *names == ' ';
    return count;
}

json_t *argv_of(const char *const *words)
{
    json_t *argv = parse("[]");
    while (*words)
        json_add_raw(argv, "%s", *words++);
    return argv;
}

static void end_child(void *object)
{
    struct child *child = object;
    if (child->pid) {
        kill(-child->pid, SIGKILL);
        waitpid(child->pid, NULL, 0);
    }
    free(child);
}

struct child *spawn(const json_t *argv)
{
    static unsigned spawned;
    const char *log = in_scratch(format("child-%u.log", ++spawned));
    const char **words = keep(calloc(json_array_size(argv) + 3, sizeof *words), free);
    words[0] = "env";
    words[1] = process_mark();
    for (size_t i = 0; i < json_array_size(argv); i++)
        words[i + 2] = json_string_value(json_array_get(argv, i));

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    /* A shell that runs the tests in the background has them ignore SIGINT. */
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);

    struct child *child = keep(calloc(1, sizeof *child), end_child);
    child->log = log;
    int failure = posix_spawnp(&child->pid, *words, &actions, &attributes, (char **)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    assert_int_equal(failure, 0);
    return child;
}

int child_wait(struct child *child)
{
    int status;
    WAIT_FOR(waitpid(child->pid, &status, WNOHANG) > 0, PATIENCE, "a program does not end: %s",
             excerpt(read_file(child->log)));
    child->pid = 0;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

const char *output_of(const json_t *argv)
{
    struct child *child = spawn(argv);
    int status = child_wait(child);
    REQUIRE(status == 0, "%s exited with %d: %s", json_string_value(json_array_get(argv, 0)),
            status, excerpt(read_file(child->log)));
    return read_file(child->log);
}
