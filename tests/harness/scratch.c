#include "tests/harness/scratch.h"

#include "support/files.h"
#include "support/remove.h"
#include "tests/harness/far_folders.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

static char *folder;
bool test_is_waiting;

static void remove_scratch(void *path)
{
    remove_tree(path);
    free(path);
    folder = NULL;
}

const char *scratch(void)
{
    if (!folder) {
        folder = keep(strdup("/tmp/cellkeep-test-XXXXXX"), remove_scratch);
        REQUIRE(mkdtemp(folder), "cannot make %s: %m", folder);
    }
    return folder;
}

const char *in_scratch(const char *path)
{
    return *path == '/' ? path : format("%s/%s", scratch(), path);
}

const char *make_folder(const char *path)
{
    path = in_scratch(path);
    REQUIRE(folder_make(path, 0755), "cannot make %s: %m", path);
    far_share_folder(path);
    return path;
}

static const char *make_parent(const char *path)
{
    path = in_scratch(path);
    const char *parent = format("%.*s", (int)(strrchr(path, '/') - path), path);
    REQUIRE(folder_make(parent, 0755), "cannot make %s: %m", parent);
    return path;
}

const char *write_file(const char *path, const char *text)
{
    path = make_parent(path);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    REQUIRE(fd >= 0 && file_write_all(fd, text, strlen(text)), "cannot write %s: %m", path);
    if (!*text)
        far_send_signal(path);
    return path;
}

const char *write_program(const char *path, const char *text)
{
    path = write_file(path, text);
    assert_int_equal(chmod(path, 0755), 0);
    return path;
}

void make_link(const char *path, const char *target)
{
    REQUIRE(symlink(target, make_parent(path)) == 0, "cannot make the link %s: %m", path);
}

const char *read_file(const char *path)
{
    struct buffer *content = new_buffer();
    REQUIRE(file_read(in_scratch(path), content), "cannot read %s: %m", path);
    return buffer_text(content);
}

bool exists(const char *path)
{
    if (test_is_waiting)
        far_fetch_signal(in_scratch(path));
    return lstat(in_scratch(path), &(struct stat){0}) == 0;
}

const char *list_folder(const char *path)
{
    struct buffer *names = new_buffer();
    struct dirent **entries;
    int count = scandir(in_scratch(path), &entries, NULL, alphasort);
    REQUIRE(count >= 0, "cannot list %s: %m", path);
    for (int i = 0; i < count; i++) {
        if (!text_among(entries[i]->d_name, ". .."))
            buffer_printf(names, "%s ", entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return buffer_text(names);
}

/* NAME=VALUE, or NAME for one that was not set. */
static void restore_env(void *entry)
{
    char *value = entry, *name = strsep(&value, "=");
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
    free(entry);
}

void set_env(const char *name, const char *value)
{
    keep(getenv(name) ? text_format("%s=%s", name, getenv(name)) : strdup(name), restore_env);
    assert_int_equal(value ? setenv(name, value, 1) : unsetenv(name), 0);
}
