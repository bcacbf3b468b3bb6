#include "servers/http/refusal.h"

#include <stdarg.h>
#include <stdio.h>

bool refuse(struct refusal *refusal, unsigned status, const char *reason, const char *format, ...)
{
    refusal->status = status;
    refusal->reason = reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(refusal->message, sizeof refusal->message, format, arguments);
    va_end(arguments);
    return false;
}
