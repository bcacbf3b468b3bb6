#include "executors/runners/kernel/bundle.h"

#include "support/text.h"

const char *bundle_name(const struct embedded_file *file)
{
    bool belongs = text_starts(file->name, BUNDLE_FOLDER "/") ||
                   text_among(file->name, "checkpoint/checkpoint.so termination/termination.so");
    return belongs ? strchr(file->name, '/') + 1 : NULL;
}
