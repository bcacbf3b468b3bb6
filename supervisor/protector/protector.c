#include "stream/protector_messages.h"

#include "filetree/folder_watch.h"
#include "filetree/noted_path.h"
#include "filetree/rules/git_hooks.h"
#include "filetree/rules/survey.h"
#include "supervisor/protector/covers.h"
#include "support/clock.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define MAX_SESSIONS 1024
/* Where inotify cannot keep track, there is a pause between two walks of at least a second, and of
 * so many times as long as one took. */
#define PAUSE_FACTOR 20

enum {
    LISTENER,
    PLACE,
    EVENTS,
    FIRST_SESSION
};

static struct {
    struct file_rules rules;
    /* All that is there at the start is the user's. */
    bool is_starting;
    bool was_covered, can_mount, is_in_block;

    struct pollfd waits[FIRST_SESSION + MAX_SESSIONS];
    bool runs_block[FIRST_SESSION + MAX_SESSIONS];
    size_t count;

    struct folder_watch watch;
    /* The rest are search trees. The repositories that code may change. */
    void *open_repositories;
    /* The paths that have had to be hidden, and their folders. */
    void *hidden;
    /* The paths to visit again at the next request. */
    void *put_off;
    /* Where no mount can be made, what blocks made stays in sight. By path, with its time of
     * change. */
    void *made_by_code;

    bool keeps_track;
    int64_t walk_at;
    struct buffer note, exposed;
} self = {.is_starting = true,
          .note = {.ceiling = PROTECTOR_MAX_ANSWER - 2},
          .exposed = {.ceiling = PROTECTOR_MAX_ANSWER - 2}};

static struct noted_path *look_up(void *const *paths, const char *path)
{
    AUTO_FREE struct noted_path *like = path ? note_path(0, path, "", "") : NULL;
    return like ? noted_find(like, paths, noted_by_path) : NULL;
}

static struct noted_path *remember(void **paths, const char *path)
{
    if (path && !look_up(paths, path))
        noted_add(paths, note_path(0, path, "", ""), noted_by_path);
    return look_up(paths, path);
}

static void for_each(const void *paths, void (*act)(const char *path))
{
    AUTO_BUFFER list = BUFFER(GIB);
    noted_list(paths, SIZE_MAX, &list);
    for (const char *path = NULL; (path = file_rules_next(&list, path));)
        act(path);
}

/* ---- Repositories ---- */

/* One that a block makes stays its to change, so that `git clone` and `git commit` work. */
static bool trusts(void *data, const char *path)
{
    (void)data;
    if (self.is_starting || covers_protect(path) ||
        (self.can_mount && !self.is_in_block && !look_up(&self.open_repositories, path)))
        return true;
    remember(&self.open_repositories, path);
    return false;
}

static bool is_users(const struct file_rules *rules, const char *folder)
{
    AUTO_FREE char *path = strdup(folder);
    for (; path && file_rules_tree_of(rules, path); *strrchr(path, '/') = '\0')
        if (covers_protect(path))
            return true;
    return false;
}

static void check_repository(const char *path)
{
    if (lstat(path, &(struct stat){0}) == 0) {
        git_hooks_set_aside(&self.rules, path, is_users, &self.note);
        return;
    }
    /* The next one there may be the user's. */
    AUTO_FREE struct noted_path *gone =
        errno == ENOENT ? look_up(&self.open_repositories, path) : NULL;
    if (gone)
        tdelete(gone, &self.open_repositories, noted_by_path);
}

/* ---- Hidden files ---- */

/* A block may use the files that it makes, as an installer does, unless they could be an editor's
 * copies of a hidden one. `python -m venv .env` shows only a moment later what it has made. */
static bool may_be_of_the_block(const char *path, int type)
{
    AUTO_FREE char *folder = path_above(path);
    if (!self.is_in_block || look_up(&self.hidden, path) || file_rules_find(&self.rules, path))
        return false;
    return !self.can_mount || !look_up(&self.hidden, folder) ||
           (type == DT_DIR && text_equals(basename(path), ".env"));
}

static int64_t time_of_change(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 ? status.st_ctim.tv_sec * SECOND + status.st_ctim.tv_nsec : -1;
}

static void leave_to_code(const char *path)
{
    struct noted_path *made =
        look_up(&self.hidden, path) ? NULL : remember(&self.made_by_code, path);
    if (made)
        made->number = time_of_change(path);
}

static bool is_as_code_left_it(const char *path)
{
    const struct noted_path *made = look_up(&self.made_by_code, path);
    return made && made->number == time_of_change(path);
}

static void cover(void *data, const char *path, enum access access, int type)
{
    (void)data;
    if (access == ACCESS_NONE && (may_be_of_the_block(path, type) || is_as_code_left_it(path))) {
        remember(&self.put_off, path);
        return;
    }
    if (access == ACCESS_NONE) {
        AUTO_FREE char *folder = path_above(path);
        remember(&self.hidden, path);
        remember(&self.hidden, folder);
    }
    if (self.is_starting && self.was_covered)
        covers_assume(path);
    /* What a link leads to has a rule of its own, and a folder that can be renamed shows nothing.
     */
    if (covers_apply(path, access) || type == DT_LNK || access == ACCESS_WRITE)
        return;
    remember(&self.put_off, path);
    if (!self.exposed.size)
        buffer_printf(&self.exposed, "%.1000s", file_rules_short_path(&self.rules, path));
}

/* ---- Following changes ---- */

static void watch(void *data, const char *path)
{
    (void)data;
    self.keeps_track &= folder_watch_add(&self.watch, path, path,
                                         IN_CREATE | IN_MOVED_TO | IN_ONLYDIR | IN_DONT_FOLLOW) ||
                        errno == ENOENT || errno == ENOTDIR || errno == EACCES;
}

static void walk(const char *path)
{
    survey_walk(&(struct survey){&self.rules, NULL, trusts, watch, cover}, path);
}

static void walk_all(void)
{
    int64_t began_at = clock_now();
    self.keeps_track = true;
    for (const char *tree = NULL; (tree = file_rules_next(&self.rules.trees, tree));) {
        AUTO_FREE char *folder = path_above(tree);
        if (folder && file_rules_access(&self.rules, tree) == ACCESS_NONE)
            watch(NULL, folder);
    }
    walk(NULL);
    self.walk_at = clock_now() + SECOND + PAUSE_FACTOR * (clock_now() - began_at);
}

static void take_event(void *data, const char *folder, const char *name)
{
    (void)data;
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    walk(path);
}

static void take_events(void)
{
    if (!folder_watch_take_waiting(&self.watch, take_event, NULL))
        self.keeps_track = false;
}

/* What has happened so far belongs to the time before the request, and the rest to that after. */
static void catch_up(size_t session, bool runs_block)
{
    take_events();
    if (!self.keeps_track)
        walk_all();
    if (self.is_in_block && !self.can_mount)
        for_each(self.put_off, leave_to_code);
    self.is_in_block = false;
    buffer_free(&self.exposed);
    void *put_off = TAKE(self.put_off);
    for_each(put_off, walk);
    tdestroy(put_off, free);
    for_each(self.open_repositories, check_repository);
    self.runs_block[session] = runs_block;
    self.is_in_block = memchr(self.runs_block, true, self.count);
}

/* ---- Sessions ---- */

/* With no process of the place to watch, it lasts as long as a session does. */
static bool has_ended(size_t sessions)
{
    return self.waits[PLACE].fd >= 0 ? poll(&self.waits[PLACE], 1, 0) > 0 : !sessions;
}

static void dismiss(size_t session)
{
    catch_up(session, false);
    close(self.waits[session].fd);
    self.waits[session] = self.waits[--self.count];
    self.runs_block[session] = self.runs_block[self.count];
}

static void serve(size_t session)
{
    int fd = self.waits[session].fd;
    char request;
    if (recv(fd, &request, 1, 0) <= 0 ||
        (request == PROTECTOR_SESSION_ENDS && has_ended(self.count - FIRST_SESSION - 1))) {
        dismiss(session);
        return;
    }
    catch_up(session, request == PROTECTOR_BLOCK_BEGINS);
    struct buffer *text = self.exposed.size ? &self.exposed : &self.note;
    AUTO_BUFFER answer = BUFFER(PROTECTOR_MAX_ANSWER);
    buffer_printf(&answer, "%c%s", self.exposed.size ? PROTECTOR_EXPOSED : PROTECTOR_ALL_COVERED,
                  buffer_text(text));
    buffer_free(text);
    send(fd, answer.data, answer.size, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void admit(void)
{
    AUTO_CLOSE int fd = accept4(STDIN_FILENO, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0 || self.count == COUNT(self.waits))
        return;
    self.runs_block[self.count] = false;
    self.waits[self.count++] = (struct pollfd){take_descriptor(&fd), POLLIN};
}

static void read_rules(char **words)
{
    for (char **rule = words; *rule; rule++)
        if (**rule != '/')
            file_rules_add(&self.rules, *rule + 1, (enum access)(*rule)[0]);
    /* Each tree has its rule by now. */
    for (char **tree = words; *tree && **tree == '/'; tree++)
        file_rules_add_tree(&self.rules, *tree, ACCESS_NONE);
}

static void start(char **arguments)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    pid_t pid = (pid_t)strtol(arguments[0], NULL, 10);
    read_rules(arguments + 4);
    self.waits[LISTENER] = (struct pollfd){STDIN_FILENO, POLLIN};
    self.waits[PLACE] = (struct pollfd){(int)syscall(SYS_pidfd_open, pid, 0), POLLIN};
    self.watch = NO_FOLDER_WATCH;
    folder_watch_open(&self.watch);
    self.waits[EVENTS] = (struct pollfd){self.watch.fd, POLLIN};
    self.count = FIRST_SESSION;
    self.can_mount = covers_open(pid, arguments[1], arguments[2]);
    self.was_covered = text_equals(arguments[3], "covered");
    walk_all();
    self.is_starting = false;
    admit();
}

void protector_serve(char **arguments)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, PROTECTOR_NAME);
    start(arguments);
    while (!file_rules_have_failed(&self.rules) && !has_ended(self.count - FIRST_SESSION)) {
        poll(self.waits, self.count, self.keeps_track ? -1 : (int)(SECOND / MILLISECOND));
        take_events();
        if (!self.keeps_track && clock_now() >= self.walk_at)
            walk_all();
        for (size_t session = self.count; session-- > FIRST_SESSION;)
            if (self.waits[session].revents)
                serve(session);
        if (self.waits[LISTENER].revents)
            admit();
    }
    catch_up(LISTENER, false);
}
