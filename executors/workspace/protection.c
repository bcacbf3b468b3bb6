#include "executors/link/supervisor_program.h"
#include "executors/workspace/given_rules.h"
#include "executors/workspace/private.h"
#include "stream/protector_messages.h"
#include "support/text.h"

#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

cellkeep_status protection_prepare(struct workspace *workspace, cellkeep_error **error)
{
    struct protection *protection = &workspace->protection;
    if (workspace->link->traits.is_bare_host || protection->is_inherited ||
        protection->rules.list.size)
        return CELLKEEP_OK;
    AUTO_FILE_RULES rules = {0};
    TRY(given_rules_make(&rules, workspace->link->options, workspace->link->outer[WORK_FOLDER],
                         error));
    return file_rules_copy(&protection->rules, &rules) ? CELLKEEP_OK : fail_memory(error);
}

bool protection_inherit(struct workspace *workspace, const struct workspace *source)
{
    workspace->protection.is_inherited = true;
    return file_rules_copy(&workspace->protection.rules, &source->protection.rules);
}

/* A supervisor that does the work meets the mounts that code does. */
const struct file_rules *protection_rules_for_files(const struct workspace *workspace)
{
    return workspace->link->traits.guards_work_dir ? NULL : &workspace->protection.rules;
}

int protection_refusal(const struct file_rules *rules, const char *work_dir, const char *path,
                       enum access wanted)
{
    if (!rules || !file_rules_tree_of(rules, work_dir))
        return 0;
    AUTO_BUFFER whole = BUFFER(MIB);
    buffer_add(&whole, work_dir);
    for (size_t size; *path; path += size + strspn(path + size, "/")) {
        size = strcspn(path, "/");
        if (size > 1 || (size && *path != '.'))
            buffer_printf(&whole, "/%.*s", (int)size, path);
    }
    enum access access = whole.failed ? ACCESS_NONE : file_rules_access(rules, whole.data);
    if (access == ACCESS_NONE)
        return EACCES;
    return access == ACCESS_READ && wanted == ACCESS_WRITE ? EROFS : 0;
}

static void add_words(struct buffer *argv, const struct buffer *texts)
{
    for (const char *text = NULL; (text = file_rules_next(texts, text));)
        buffer_append(argv, (const void *)&text, sizeof text);
}

/* Returns an errno. */
static int spawn(struct workspace *workspace, int listener, int program)
{
    struct protection *protection = &workspace->protection;
    char process[16];
    snprintf(process, sizeof process, "%d", (int)workspace->link->supervisor_pid);
    const char *first[] = {PROTECTOR_NAME,
                           "protector",
                           process,
                           workspace->link->outer[WORK_FOLDER],
                           workspace->link->inner[WORK_FOLDER],
                           protection->is_covered ? "covered" : "bare"};
    char *none[] = {NULL};
    AUTO_BUFFER argv = BUFFER(GIB);
    buffer_append(&argv, (const void *)first, sizeof first);
    add_words(&argv, &protection->rules.trees);
    add_words(&argv, &protection->rules.list);
    buffer_append(&argv, (const void *)none, sizeof none);
    return argv.failed ? ENOMEM
                       : host_supervisor_spawn(&protection->pid, program, listener,
                                               (char **)(void *)argv.data, none);
}

static bool start(struct workspace *workspace, const struct sockaddr_un *address)
{
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    unlink(address->sun_path);
    if (bind(listener, (const struct sockaddr *)address, sizeof *address) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return false;
    int program = program_acquire(NULL);
    if (program < 0)
        return false;
    int failure = spawn(workspace, listener, program);
    program_release();
    errno = failure;
    return !failure;
}

static void ask(struct workspace *workspace, enum protector_request request)
{
    struct protection *protection = &workspace->protection;
    if (protection->phase == PROTECTION_DOWN)
        return;
    /* If this fails, the protector has gone, and the next round sees that. */
    send(protection->fd, &(char){(char)request}, 1, MSG_NOSIGNAL);
    protection->unanswered++;
}

static bool connect_to_protector(struct workspace *workspace)
{
    struct protection *protection = &workspace->protection;
    /* Code cannot reach this folder. */
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/rules",
             workspace->link->host_supervisor->folder);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (!protection->is_inherited && !start(workspace, &address)) ||
        connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        !loop_watch(workspace->link->loop, fd, EPOLLIN))
        return false;
    protection->fd = take_descriptor(&fd);
    protection->phase = PROTECTION_UP;
    protection->note.ceiling = 4 * KIB;
    /* The init command counts as a block. */
    ask(workspace, protection->is_inherited ? PROTECTOR_NO_BLOCK : PROTECTOR_BLOCK_BEGINS);
    return true;
}

bool protection_open(struct workspace *workspace)
{
    struct protection *protection = &workspace->protection;
    /* Where the work directory is copied, the copying obeys the rules. */
    if (!protection->rules.trees.size ||
        (!workspace->link->traits.shares_folders && !workspace->link->traits.has_work_dir_mounted))
        return true;
    if (protection->phase == PROTECTION_DOWN && !connect_to_protector(workspace)) {
        fail_errno(&workspace->link->error, CELLKEEP_UNAVAILABLE,
                   "cannot start the process that protects your files");
        link_give_up(workspace->link);
        return false;
    }
    protection->is_opening = protection->unanswered;
    return !protection->is_opening;
}

bool protection_is_preparing(const struct workspace *workspace)
{
    return workspace->protection.is_opening && workspace->protection.unanswered;
}

void protection_let_go(struct workspace *workspace)
{
    struct protection *protection = &workspace->protection;
    if (protection->phase != PROTECTION_DOWN) {
        loop_watch(workspace->link->loop, protection->fd, 0);
        /* Unlike close, shutdown works even if a fork of the caller holds a copy. */
        shutdown(protection->fd, SHUT_RDWR);
        close(protection->fd);
        loop_again(workspace->link->loop);
    }
    reap_later(protection->pid);
    protection->pid = 0;
    protection->is_opening = false;
    protection->unanswered = 0;
    protection->phase = PROTECTION_DOWN;
}

/* A new place gets new mounts, so only one that is still opening has failed. */
static void give_up(struct workspace *workspace, const char *exposed)
{
    bool was_opening = workspace->protection.is_opening;
    bool is_closing = workspace->protection.phase == PROTECTION_CLOSING;
    protection_let_go(workspace);
    if (is_closing || !stream_is_open(&workspace->link->stream))
        return;
    if (was_opening) {
        fail(&workspace->link->error, CELLKEEP_UNAVAILABLE,
             "cannot protect %s in the %s, so nothing ran; choose another --work-dir, or let code "
             "have it with --allow-write",
             exposed ? exposed : "your files", workspace->link->traits.started_thing);
    } else if (exposed) {
        buffer_add(&workspace->protection.note,
                   " The session was moved to a new container, since ");
        text_append_valid(&workspace->protection.note, exposed, strlen(exposed));
        buffer_add(&workspace->protection.note,
                   " had changed and could not be protected in the old one.");
    }
    /* Background processes and forks must not go on either. */
    if (workspace->link->host_supervisor->lifeline >= 0)
        shutdown(workspace->link->host_supervisor->lifeline, SHUT_RDWR);
    link_give_up(workspace->link);
}

void protection_advance(struct workspace *workspace)
{
    struct protection *protection = &workspace->protection;
    while (protection->phase != PROTECTION_DOWN &&
           (protection->unanswered || loop_take_ready(workspace->link->loop, protection->fd))) {
        char answer[PROTECTOR_MAX_ANSWER + 1];
        ssize_t size = recv(protection->fd, answer, PROTECTOR_MAX_ANSWER, 0);
        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        /* It closes the socket only as it ends. */
        if (size <= 0 && protection->pid > 0 && waitpid(protection->pid, NULL, 0) > 0)
            protection->pid = 0;
        answer[size > 0 ? size : 0] = '\0';
        if (*answer != PROTECTOR_ALL_COVERED) {
            give_up(workspace, *answer ? answer + 1 : NULL);
            return;
        }
        text_append_valid(&protection->note, answer + 1, (size_t)size - 1);
        protection->unanswered--;
        loop_again(workspace->link->loop);
    }
}

void workspace_protect_files(struct workspace *workspace, bool for_block)
{
    ask(workspace, for_block ? PROTECTOR_BLOCK_BEGINS : PROTECTOR_NO_BLOCK);
}

void protection_tell(struct workspace *workspace, struct buffer *note)
{
    buffer_add(note, buffer_text(&workspace->protection.note));
    buffer_free(&workspace->protection.note);
}

bool protection_has_closed(struct workspace *workspace, int64_t deadline)
{
    struct protection *protection = &workspace->protection;
    if (protection->phase == PROTECTION_UP) {
        ask(workspace, PROTECTOR_SESSION_ENDS);
        protection->phase = PROTECTION_CLOSING;
    }
    protection_advance(workspace);
    if (protection->unanswered && !loop_due(workspace->link->loop, deadline))
        return false;
    protection_let_go(workspace);
    return true;
}

void protection_free(struct protection *protection)
{
    file_rules_free(&protection->rules);
    buffer_free(&protection->note);
}
