/* Folders that inotify watches, each under a path of its owner's choosing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/inotify.h>

struct folder_watch {
    /* -1 where inotify cannot be had. */
    int fd;
    /* A search tree, by watch descriptor. */
    void *folders;
    size_t count;
};

#define NO_FOLDER_WATCH ((struct folder_watch){.fd = -1})

/* Unless it is open. */
void folder_watch_open(struct folder_watch *watch);
void folder_watch_close(struct folder_watch *watch);
/* Forgets all folders, and stays open, since closing inotify is slow. */
void folder_watch_forget(struct folder_watch *watch);

/* Watches the folder at `where` as `path`. False, with errno, on failure. */
bool folder_watch_add(struct folder_watch *watch, const char *where, const char *path,
                      uint32_t events);
/* The path of the folder that has the event's entry; NULL if the event is about no entry. */
const char *folder_watch_note(struct folder_watch *watch, const struct inotify_event *event);

bool folder_watch_is_quiet(const struct folder_watch *watch);
/* Gives `take` the entry of each event that waits now, and no later one, since a background writer
 * could keep them coming. False if events were lost. */
bool folder_watch_take_waiting(struct folder_watch *watch,
                               void (*take)(void *data, const char *folder, const char *name),
                               void *data);
