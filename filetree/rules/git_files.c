#include "filetree/rules/git_files.h"

#include "support/files.h"
#include "support/text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>

#define MAX_INCLUDE_DEPTH 3
/* None of these names a program or a path to write to. */
#define PLAIN_SETTINGS                                                                             \
    "core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase "  \
    "core.symlinks core.precomposeunicode core.autocrlf core.sparsecheckout "                      \
    "core.sparsecheckoutcone extensions.objectformat extensions.refstorage "                       \
    "extensions.worktreeconfig remote.url remote.fetch remote.tagopt remote.promisor "             \
    "remote.partialclonefilter branch.remote branch.merge submodule.active submodule.url "         \
    "remote.pushurl branch.rebase branch.vscode-merge-base push.default push.autosetupremote "     \
    "commit.gpgsign core.eol core.quotepath gc.auto advice.detachedhead pull.ff "                  \
    "user.name user.email init.defaultbranch pull.rebase lfs.repositoryformatversion"

bool git_is_repository_name(const char *path)
{
    return strcasecmp(basename(path), ".git") == 0;
}

/* Code may have left a pipe there. */
static bool read_regular(const char *path, struct buffer *text)
{
    struct stat status;
    AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && file_read_all(fd, text);
}

static char *folder_of(const char *path)
{
    return strndup(path, (size_t)(basename(path) - path));
}

static char *join(const char *folder, const char *path)
{
    return *path == '/' ? strdup(path) : folder ? text_format("%s/%s", folder, path) : NULL;
}

/* Where the path leads that a file has after `prefix`. */
static char *follow(const char *file, const char *prefix)
{
    AUTO_BUFFER text = BUFFER(8 * KIB);
    if (!read_regular(file, &text) || !text.size || !text_starts(text.data, prefix))
        return NULL;
    text.data[strcspn(text.data, "\r\n")] = '\0';
    AUTO_FREE char *folder = folder_of(file);
    AUTO_FREE char *path = join(folder, text.data + strlen(prefix));
    return path ? realpath(path, NULL) : NULL;
}

struct git_folders git_find_folders(const char *git)
{
    struct stat status;
    bool is_folder = stat(git, &status) == 0 && S_ISDIR(status.st_mode);
    char *own = is_folder ? realpath(git, NULL) : follow(git, "gitdir: ");
    AUTO_FREE char *pointer = join(own, "commondir");
    char *common = follow(pointer, "");
    return (struct git_folders){own, common || !own ? common : strdup(own)};
}

void git_folders_free(struct git_folders *folders)
{
    free(folders->own);
    free(folders->common);
}

struct settings_reader {
    char *rest;
    char section[32];
    /* As in "core.hookspath": in small letters, and with no subsection. */
    char name[96];
    const char *value;
};

static void unquote(char *value)
{
    char *out = value, *end = value;
    bool is_quoted = false;
    for (const char *in = value; *in && (is_quoted || !strchr("#;", *in)); in++) {
        if (*in == '"') {
            is_quoted = !is_quoted;
            continue;
        }
        in += *in == '\\' && in[1];
        *out++ = *in;
        if (is_quoted || !isspace((unsigned char)out[-1]))
            end = out;
    }
    *end = '\0';
}

/* A line that this may read otherwise than git does gets a name that no setting has. */
static bool next_setting(struct settings_reader *reader)
{
    for (char *line; (line = strsep(&reader->rest, "\n"));) {
        line += strspn(line, " \t\r");
        bool is_unclear = strchr(line, '\\');
        if (*line == '[' && strchr(line, ']')) {
            snprintf(reader->section, sizeof reader->section, "%.*s",
                     (int)strcspn(line + 1, " \t.]"), line + 1);
            line = strchr(line, ']') + 1;
            line += strspn(line, " \t\r");
            is_unclear |= *line != '\0';
        }
        if (!is_unclear && (!*line || strchr("#;", *line)))
            continue;
        size_t size = strcspn(line, " \t\r=");
        snprintf(reader->name, sizeof reader->name, "%s.%.*s%s", reader->section, (int)size, line,
                 is_unclear ? "?" : "");
        for (char *letter = reader->name; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        line += size + strspn(line + size, " \t=");
        unquote(line);
        reader->value = line;
        return true;
    }
    return false;
}

static bool is_submodules_folder(const char *folder, const char *git)
{
    AUTO_FREE char *file = join(folder, "config");
    AUTO_BUFFER text = BUFFER(MIB);
    if (!read_regular(file, &text))
        return false;
    for (struct settings_reader reader = {text.data}; next_setting(&reader);) {
        if (!text_equals(reader.name, "core.worktree"))
            continue;
        AUTO_FREE char *named = join(folder, reader.value);
        AUTO_FREE char *top = named ? realpath(named, NULL) : NULL;
        AUTO_FREE char *its_git = join(top, ".git");
        return text_equals(its_git, git);
    }
    return false;
}

bool git_points_back(const struct git_folders *folders, const char *git)
{
    if (!folders->own || !folders->common)
        return false;
    if (text_equals(folders->own, folders->common))
        return is_submodules_folder(folders->own, git);
    AUTO_FREE char *pointer = join(folders->own, "gitdir");
    AUTO_FREE char *named = follow(pointer, "");
    const char *rest = path_below(folders->own, folders->common);
    return text_equals(named, git) && rest && text_starts(rest, "worktrees/");
}

bool git_settings_are_plain(const char *path)
{
    AUTO_BUFFER text = BUFFER(MIB);
    struct stat status;
    if (lstat(path, &status) < 0)
        return errno == ENOENT;
    if (!S_ISREG(status.st_mode) || !read_regular(path, &text) ||
        strlen(buffer_text(&text)) != text.size)
        return false;
    for (struct settings_reader reader = {text.data}; next_setting(&reader);)
        if (!text_among(reader.name, PLAIN_SETTINGS))
            return false;
    return true;
}

/* A hook is often a link to a script of the project. */
static void restrict_hooks(struct file_rules *rules, const char *folder)
{
    /* Those of husky run their namesakes in the folder above. */
    if (folder && text_ends(folder, "/_")) {
        AUTO_FREE char *above = folder_of(folder);
        file_rules_restrict(rules, above, ACCESS_READ);
    }
    file_rules_restrict(rules, folder, ACCESS_READ);
    DIR *listing = folder ? opendir(folder) : NULL;
    for (struct dirent *hook; listing && (hook = readdir(listing));) {
        bool is_hook = !strchr(hook->d_name, '.') && hook->d_type != DT_DIR;
        AUTO_FREE char *path = is_hook ? join(folder, hook->d_name) : NULL;
        file_rules_restrict(rules, path, ACCESS_READ);
    }
    if (listing)
        closedir(listing);
}

/* `top` is the folder that holds .git, in which git runs its hooks. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_INCLUDE_DEPTH
static void restrict_settings(struct file_rules *rules, const char *file, const char *top,
                              int depth)
{
    AUTO_BUFFER text = BUFFER(MIB);
    if (depth > MAX_INCLUDE_DEPTH || !read_regular(file, &text))
        return;
    file_rules_restrict(rules, file, ACCESS_READ);
    AUTO_FREE char *folder = folder_of(file);
    for (struct settings_reader reader = {text.data}; next_setting(&reader);) {
        bool is_include = text_among(reader.name, "include.path includeif.path");
        AUTO_FREE char *path = join(is_include ? folder : top, reader.value);
        if (is_include) {
            file_rules_restrict(rules, path, ACCESS_READ);
            restrict_settings(rules, path, top, depth + 1);
        } else if (text_equals(reader.name, "core.hookspath")) {
            restrict_hooks(rules, path);
        } else if (text_equals(reader.name, "core.fsmonitor") && strchr(reader.value, '/')) {
            file_rules_restrict(rules, path, ACCESS_READ);
        }
    }
}

void git_restrict(struct file_rules *rules, const char *git)
{
    AUTO_GIT_FOLDERS folders = git_find_folders(git);
    AUTO_FREE char *top = folder_of(git), *hooks = join(folders.common, "hooks");
    AUTO_FREE char *shared = join(folders.common, "config");
    AUTO_FREE char *own = join(folders.own, "config.worktree");
    file_rules_restrict(rules, folders.common, ACCESS_READ);
    file_rules_restrict(rules, folders.own, ACCESS_READ);
    restrict_hooks(rules, hooks);
    restrict_settings(rules, shared, top, 0);
    restrict_settings(rules, own, top, 0);
}
