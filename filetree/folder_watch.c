#include "filetree/folder_watch.h"

#include "filetree/noted_path.h"

#include <sys/ioctl.h>

void folder_watch_open(struct folder_watch *watch)
{
    if (watch->fd < 0)
        watch->fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
}

void folder_watch_forget(struct folder_watch *watch)
{
    tdestroy(TAKE(watch->folders), free);
    watch->count = 0;
}

void folder_watch_close(struct folder_watch *watch)
{
    folder_watch_forget(watch);
    close_descriptor(&watch->fd);
}

bool folder_watch_add(struct folder_watch *watch, const char *where, const char *path,
                      uint32_t events)
{
    int number = inotify_add_watch(watch->fd, where, events);
    if (number < 0)
        return false;
    /* A folder that was renamed keeps its number. */
    watch->count -= noted_forget_number(&watch->folders, number);
    bool is_added = noted_add(&watch->folders, note_path(number, path, "", ""), noted_by_number);
    watch->count += is_added;
    return is_added;
}

const char *folder_watch_note(struct folder_watch *watch, const struct inotify_event *event)
{
    if (event->mask & IN_IGNORED)
        watch->count -= noted_forget_number(&watch->folders, event->wd);
    const struct noted_path *folder = noted_with_number(&watch->folders, event->wd);
    return folder && event->len ? folder->path : NULL;
}

bool folder_watch_is_quiet(const struct folder_watch *watch)
{
    int waiting;
    return ioctl(watch->fd, FIONREAD, &waiting) == 0 && !waiting;
}

bool folder_watch_take_waiting(struct folder_watch *watch,
                               void (*take)(void *data, const char *folder, const char *name),
                               void *data)
{
    _Alignas(struct inotify_event) char events[16 * KIB];
    bool has_all = true;
    int waiting = 0;
    ioctl(watch->fd, FIONREAD, &waiting);
    for (ssize_t size; waiting > 0 && (size = read(watch->fd, events, sizeof events)) > 0;) {
        waiting -= (int)size;
        for (ssize_t at = 0; at < size;) {
            const struct inotify_event *event = (void *)(events + at);
            const char *folder = folder_watch_note(watch, event);
            has_all &= !(event->mask & IN_Q_OVERFLOW);
            if (folder)
                take(data, folder, event->name);
            at += (ssize_t)(sizeof *event + event->len);
        }
    }
    return has_all;
}
