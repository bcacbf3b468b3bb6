#include "executors/places/container/docker/ssh.h"

#include "support/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>

#define LAST_WORDS_MS 200

/* The far side gives the command to a shell. */
static char *far_command(const struct ssh_target *target)
{
    AUTO_BUFFER command = BUFFER(8 * KIB);
    buffer_add(&command, "docker ");
    if (*target->socket) {
        buffer_add(&command, "--host 'unix://");
        for (const char *letter = target->socket; *letter; letter++)
            if (*letter == '\'' || *letter == '\\')
                buffer_printf(&command, "'\\%c'", *letter);
            else
                buffer_append(&command, letter, 1);
        buffer_add(&command, "' ");
    }
    buffer_add(&command, "system dial-stdio");
    return buffer_take(&command);
}

static pid_t run(const struct ssh_target *target, bool checks_link, int stream, int complaints)
{
    AUTO_FREE char *command = far_command(target);
    const char *argv[16] = {"ssh", "-T", "-oConnectTimeout=30", "-oClearAllForwardings=yes"};
    size_t count = 4;
    if (checks_link) {
        argv[count++] = "-oServerAliveInterval=5";
        argv[count++] = "-oServerAliveCountMax=3";
    }
    const char *const choices[][2] = {
        {"-l", target->user}, {"-p", target->port}, {"--", target->host}};
    for (size_t i = 0; i < COUNT(choices); i++)
        if (*choices[i][1]) {
            argv[count++] = choices[i][0];
            argv[count++] = choices[i][1];
        }
    argv[count] = command;
    pid_t pid = 0;
    struct spawning how = {"ssh", (char **)argv, NULL, stream, complaints, .is_detached = true};
    errno = command ? spawn_program(&pid, &how) : ENOMEM;
    return pid;
}

/* Over a cut link, the end of its input would not end ssh. So Linux is to send it SIGKILL when the
 * pipe of its stderr loses its reader. A read does that too, and so must wait until the end. */
static void tie_to_reader(pid_t pid, int written_end)
{
    if (fcntl(written_end, F_SETOWN, pid) == 0 && fcntl(written_end, F_SETSIG, SIGKILL) == 0)
        fcntl(written_end, F_SETFL, O_ASYNC | O_NONBLOCK);
}

void ssh_start(struct ssh *ssh, const struct ssh_target *target, bool checks_link, int stream)
{
    int complaints[2] = {-1, -1};
    ssh_end(ssh, NULL);
    if (pipe2(complaints, O_CLOEXEC | O_NONBLOCK) == 0)
        ssh->pid = run(target, checks_link, stream, complaints[1]);
    ssh->failure = ssh->pid ? 0 : errno;
    if (ssh->pid) {
        tie_to_reader(ssh->pid, complaints[1]);
        ssh->complaints = take_descriptor(&complaints[0]);
    }
    close_descriptor(&complaints[0]);
    close_descriptor(&complaints[1]);
}

void ssh_end(struct ssh *ssh, struct buffer *said)
{
    if (!ssh->pid)
        return;
    /* The far side's complaint may come after the end of its output. */
    if (said)
        poll(&(struct pollfd){ssh->complaints, 0}, 1, LAST_WORDS_MS);
    spawn_end(&ssh->pid);
    char chunk[KIB];
    for (ssize_t size; said && (size = read(ssh->complaints, chunk, sizeof chunk)) > 0;)
        buffer_keep_tail(said, chunk, (size_t)size);
    close(ssh->complaints);
}
