#include "kernel/checkpoint/system.h"

#include <dirent.h>
#include <fcntl.h>

long for_each_number(const char *folder, void (*visit)(int number, int listing, void *data),
                     void *data)
{
    long listing = CALL(openat, AT_FDCWD, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), size;
    if (listing < 0)
        return listing;
    _Alignas(struct dirent64) char entries[2048];
    while ((size = CALL(getdents64, listing, entries, sizeof entries)) > 0) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            at += entry->d_reclen;
            if (entry->d_name[0] == '.')
                continue;
            int number = 0;
            for (const char *digit = entry->d_name; *digit; digit++)
                number = 10 * number + *digit - '0';
            visit(number, (int)listing, data);
        }
    }
    CALL(close, listing);
    return size;
}
