#include "supervisor/undo/groups.h"

#include "support/text.h"

#include <limits.h>
#include <stdio.h>

/* How their names end. A bare repository is NAME.git. */
static const char *const repositories[] = {".git", ".hg", ".jj", ".svn"};
/* What SQLite and DuckDB keep beside a database. */
static const char *const companions[] = {"", "-journal", "-wal", "-shm", ".wal"};

size_t repository_size(const char *path)
{
    for (const char *part = path; *part;) {
        const char *end = strchrnul(part, '/');
        for (size_t i = 0; i < COUNT(repositories); i++) {
            size_t size = strlen(repositories[i]);
            if ((size_t)(end - part) >= size && text_starts(end - size, repositories[i]))
                return (size_t)(end - path);
        }
        part = end + (*end == '/');
    }
    return 0;
}

void database_visit(const char *path, void (*visit)(const char *path, void *data), void *data)
{
    size_t size = strlen(path);
    for (size_t i = 0; i < COUNT(companions); i++)
        if (text_ends(path, companions[i]))
            size = strlen(path) - strlen(companions[i]);
    for (size_t i = 0; i < COUNT(companions); i++) {
        char name[PATH_MAX + NAME_MAX];
        snprintf(name, sizeof name, "%.*s%s", (int)size, path, companions[i]);
        visit(name, data);
    }
}
