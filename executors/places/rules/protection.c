#include "executors/places/internal.h"
#include "executors/places/rules/given_rules.h"
#include "executors/places/supervisor_program.h"
#include "supervisor/rules/protector.h"
#include "support/text.h"

#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

cellkeep_status protection_prepare(struct place *place, cellkeep_error **error)
{
    struct protection *protection = &place->protection;
    if (place->traits.is_bare_host || protection->is_inherited || protection->rules.list.size)
        return CELLKEEP_OK;
    AUTO_FILE_RULES rules = {0};
    TRY(given_rules_make(&rules, place->options, place->workspace.outer[WORK_FOLDER], error));
    return file_rules_copy(&protection->rules, &rules) ? CELLKEEP_OK : fail_memory(error);
}

bool protection_inherit(struct place *place, const struct place *source)
{
    place->protection.is_inherited = true;
    return file_rules_copy(&place->protection.rules, &source->protection.rules);
}

/* A supervisor that does the work meets the mounts that code does. */
const struct file_rules *protection_rules_for_files(const struct place *place)
{
    return place->traits.guards_work_dir ? NULL : &place->protection.rules;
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
static int spawn(struct place *place, int listener, int program)
{
    struct protection *protection = &place->protection;
    char process[16];
    snprintf(process, sizeof process, "%d",
             place->shares_folders ? (int)place->kind->find_supervisor(place) : 0);
    const char *first[] = {PROTECTOR_NAME,
                           "protector",
                           process,
                           place->workspace.outer[WORK_FOLDER],
                           place->workspace.inner[WORK_FOLDER],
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

static bool start(struct place *place, const struct sockaddr_un *address)
{
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    unlink(address->sun_path);
    if (bind(listener, (const struct sockaddr *)address, sizeof *address) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return false;
    int program = program_acquire(NULL);
    if (program < 0)
        return false;
    int failure = spawn(place, listener, program);
    program_release();
    errno = failure;
    return !failure;
}

static void ask(struct place *place, enum protector_request request)
{
    struct protection *protection = &place->protection;
    if (protection->phase == PROTECTION_DOWN)
        return;
    /* If this fails, the protector has gone, and the next round sees that. */
    send(protection->fd, &(char){(char)request}, 1, MSG_NOSIGNAL);
    protection->unanswered++;
}

static bool connect_to_protector(struct place *place)
{
    struct protection *protection = &place->protection;
    /* Code cannot reach this folder. */
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/rules", place_private_folder(place));
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (!protection->is_inherited && !start(place, &address)) ||
        connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        !loop_watch(place->loop, fd, EPOLLIN))
        return false;
    protection->fd = take_descriptor(&fd);
    protection->phase = PROTECTION_UP;
    protection->note.ceiling = 4 * KIB;
    /* The init command counts as a block. */
    ask(place, protection->is_inherited ? PROTECTOR_NO_BLOCK : PROTECTOR_BLOCK_BEGINS);
    return true;
}

bool protection_open(struct place *place)
{
    struct protection *protection = &place->protection;
    /* Where the work directory is copied, the copying obeys the rules. */
    if (!protection->rules.trees.size || (!place->shares_folders && !place->has_work_dir_mounted))
        return true;
    if (protection->phase == PROTECTION_DOWN && !connect_to_protector(place)) {
        fail_errno(&place->error, CELLKEEP_UNAVAILABLE,
                   "cannot start the process that protects your files");
        place_give_up(place);
        return false;
    }
    return !protection->unanswered;
}

bool protection_is_preparing(const struct place *place)
{
    return place->phase == PLACE_GREETING && place->protection.unanswered;
}

void protection_let_go(struct place *place)
{
    struct protection *protection = &place->protection;
    if (protection->phase != PROTECTION_DOWN) {
        loop_watch(place->loop, protection->fd, 0);
        /* Unlike close, shutdown works even if a fork of the caller holds a copy. */
        shutdown(protection->fd, SHUT_RDWR);
        close(protection->fd);
        loop_again(place->loop);
    }
    reap_later(protection->pid);
    protection->pid = 0;
    protection->unanswered = 0;
    protection->phase = PROTECTION_DOWN;
}

/* A new place gets new mounts, so only one that is still opening has failed. */
static void give_up(struct place *place, const char *exposed)
{
    bool is_closing = place->protection.phase == PROTECTION_CLOSING;
    protection_let_go(place);
    if (is_closing || !stream_is_open(&place->stream))
        return;
    if (place->phase == PLACE_GREETING) {
        fail(&place->error, CELLKEEP_UNAVAILABLE,
             "cannot protect %s in the %s, so nothing ran; choose another --work-dir, or let code "
             "have it with --allow-write",
             exposed ? exposed : "your files", place->kind->started_thing);
    } else if (exposed) {
        buffer_add(&place->protection.note, " The session was moved to a new container, since ");
        text_append_valid(&place->protection.note, exposed, strlen(exposed));
        buffer_add(&place->protection.note,
                   " had changed and could not be protected in the old one.");
    }
    /* Background processes and forks must not go on either. */
    if (place->host_supervisor->lifeline >= 0)
        shutdown(place->host_supervisor->lifeline, SHUT_RDWR);
    place_give_up(place);
}

void protection_advance(struct place *place)
{
    struct protection *protection = &place->protection;
    while (protection->phase != PROTECTION_DOWN &&
           (protection->unanswered || loop_take_ready(place->loop, protection->fd))) {
        char answer[PROTECTOR_MAX_ANSWER + 1];
        ssize_t size = recv(protection->fd, answer, PROTECTOR_MAX_ANSWER, 0);
        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        /* It closes the socket only as it ends. */
        if (size <= 0 && protection->pid > 0 && waitpid(protection->pid, NULL, 0) > 0)
            protection->pid = 0;
        answer[size > 0 ? size : 0] = '\0';
        if (*answer != PROTECTOR_ALL_COVERED) {
            give_up(place, *answer ? answer + 1 : NULL);
            return;
        }
        text_append_valid(&protection->note, answer + 1, (size_t)size - 1);
        protection->unanswered--;
        loop_again(place->loop);
    }
}

void place_protect_files(struct place *place, bool for_block)
{
    ask(place, for_block ? PROTECTOR_BLOCK_BEGINS : PROTECTOR_NO_BLOCK);
}

void protection_tell(struct place *place, struct buffer *note)
{
    buffer_add(note, buffer_text(&place->protection.note));
    buffer_free(&place->protection.note);
}

bool protection_has_closed(struct place *place)
{
    struct protection *protection = &place->protection;
    if (protection->phase == PROTECTION_UP) {
        ask(place, PROTECTOR_SESSION_ENDS);
        protection->phase = PROTECTION_CLOSING;
    }
    protection_advance(place);
    if (protection->unanswered && !loop_due(place->loop, place->deadline))
        return false;
    protection_let_go(place);
    return true;
}

void protection_free(struct protection *protection)
{
    file_rules_free(&protection->rules);
    buffer_free(&protection->note);
}
