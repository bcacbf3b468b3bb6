#include "servers/mcp/remarks.h"

#include "support/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

void remarks_add(struct buffer *remarks, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *remark = NULL;
    if (vasprintf(&remark, format, arguments) < 0)
        remark = NULL;
    va_end(arguments);
    if (!remark || !*remark)
        return;
    /* The name of a file may hold a newline. */
    for (char *byte = remark; *byte; byte++)
        if ((unsigned char)*byte < ' ')
            *byte = ' ';
    if (text_ends(buffer_text(remarks), ".")) {
        buffer_add(remarks, " ");
        *remark = (char)toupper((unsigned char)*remark);
    } else if (remarks->size) {
        buffer_add(remarks, isupper((unsigned char)*remark) ? ". " : "; ");
    }
    buffer_add(remarks, remark);
}

void remarks_write(struct buffer *text, const struct buffer *remarks)
{
    if (!remarks->size)
        return;
    if (text->size && text->data[text->size - 1] != '\n')
        buffer_add(text, "\n");
    buffer_printf(text, "[cellkeep: %s]", remarks->data);
}
