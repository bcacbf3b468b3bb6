#include "support/embedded.h"

#include "support/text.h"

const struct embedded_file *embedded_find(const char *name)
{
    const struct embedded_file *file = embedded_files;
    while (file->name && !text_ends(file->name, name))
        file++;
    return file;
}
