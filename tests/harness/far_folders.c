#include "tests/harness/far_folders.h"

#include "support/files.h"
#include "tests/harness/profile.h"
#include "tests/harness/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

#define MAX_FAR_ENDS 128

struct far_ends {
    int folders[MAX_FAR_ENDS];
    size_t count;
};

static void far_ends_close(struct far_ends *ends)
{
    while (ends->count)
        close(ends->folders[--ends->count]);
}

static bool is_same(int folder, const char *path, int other_folder, const char *other_path)
{
    struct stat one, other;
    return fstatat(folder, path, &one, 0) == 0 &&
           fstatat(other_folder, other_path, &other, 0) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

static bool is_this_tests(int process)
{
    AUTO_FREE char *mark = text_format("CELLKEEP_TEST_MARK=%s", scratch());
    AUTO_BUFFER environment = BUFFER(MIB);
    AUTO_CLOSE int fd = openat(process, "environ", O_RDONLY | O_CLOEXEC);
    return fd >= 0 && file_read_all(fd, &environment) &&
           memmem(buffer_text(&environment), environment.size, mark, strlen(mark));
}

static void consider(struct far_ends *ends, int process)
{
    AUTO_FREE char *work_dir = text_format("%s/work", scratch());
    if (is_same(process, "ns/mnt", AT_FDCWD, "/proc/self/ns/mnt") || !is_this_tests(process))
        return;
    AUTO_CLOSE int folder = openat(process, "cwd", O_PATH | O_CLOEXEC);
    /* A supervisor stays in the root. */
    if (folder < 0 || is_same(folder, ".", process, "root") ||
        is_same(folder, ".", AT_FDCWD, work_dir))
        return;
    char name[PATH_MAX] = "";
    if (readlinkat(process, "cwd", name, sizeof name - 1) < 0 || !strstr(name, "/work"))
        return;
    for (size_t i = 0; i < ends->count; i++)
        if (is_same(folder, ".", ends->folders[i], "."))
            return;
    if (ends->count < MAX_FAR_ENDS)
        ends->folders[ends->count++] = take_descriptor(&folder);
}

static struct far_ends far_ends_open(void)
{
    struct far_ends ends = {0};
    DIR *listing = profile_has(HOST) ? NULL : opendir("/proc");
    for (struct dirent *item; listing && (item = readdir(listing));) {
        AUTO_CLOSE int process = strtol(item->d_name, NULL, 10)
                                     ? openat(dirfd(listing), item->d_name, O_PATH | O_CLOEXEC)
                                     : -1;
        if (process >= 0)
            consider(&ends, process);
    }
    if (listing)
        closedir(listing);
    return ends;
}

#define FAR_ENDS(name) CLEANUP(far_ends_close) struct far_ends name = far_ends_open()

static const char *name_of(const char *path)
{
    const char *work_dir = in_scratch("work/");
    return text_starts(path, work_dir) ? path + strlen(work_dir) : NULL;
}

bool far_exists(const char *name)
{
    FAR_ENDS(ends);
    for (size_t i = 0; i < ends.count; i++)
        if (faccessat(ends.folders[i], name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
            return true;
    return false;
}

void far_remove(const char *name)
{
    FAR_ENDS(ends);
    for (size_t i = 0; i < ends.count; i++)
        unlinkat(ends.folders[i], name, 0);
}

void far_fetch_signal(const char *path)
{
    if (name_of(path) && far_exists(name_of(path)))
        file_create(AT_FDCWD, path, 0644, "", 0);
}

void far_send_signal(const char *path)
{
    if (!name_of(path))
        return;
    FAR_ENDS(ends);
    for (size_t i = 0; i < ends.count; i++)
        file_create(ends.folders[i], name_of(path), 0666, "", 0);
}

struct sharing {
    const char *name;
    pthread_t thread;
    atomic_bool must_end;
};

static void spread(const struct far_ends *ends, int from, const char *name)
{
    int fd = openat(from, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    for (struct dirent *item; listing && (item = readdir(listing));) {
        AUTO_FREE char *path = text_format("%s/%s", name, item->d_name);
        for (size_t i = 0; *item->d_name != '.' && i < ends->count; i++)
            mkdirat(ends->folders[i], path, 0777);
    }
    if (listing)
        closedir(listing);
}

static void *share(void *data)
{
    struct sharing *sharing = data;
    for (; !sharing->must_end; usleep(100000)) {
        FAR_ENDS(ends);
        for (size_t i = 0; i < ends.count; i++)
            spread(&ends, ends.folders[i], sharing->name);
    }
    return NULL;
}

static void end_sharing(void *data)
{
    AUTO_FREE struct sharing *sharing = data;
    sharing->must_end = true;
    pthread_join(sharing->thread, NULL);
}

void far_share_folder(const char *path)
{
    if (profile_has(HOST) || !name_of(path))
        return;
    struct sharing *sharing = calloc(1, sizeof *sharing);
    assert_non_null(sharing);
    sharing->name = format("%s", name_of(path));
    assert_int_equal(pthread_create(&sharing->thread, NULL, share, sharing), 0);
    keep(sharing, end_sharing);
}
