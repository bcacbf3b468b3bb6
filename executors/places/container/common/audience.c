#include "executors/places/container/common/audience.h"

#include "support/text.h"

#include <stdarg.h>
#include <stdio.h>

void audience_tell(const struct audience *audience, const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    line[text_whole_size(line, strlen(line))] = '\0';
    if (audience->hear)
        audience->hear(audience->data, line);
}
