#include "support/text.h"

#include <stdarg.h>
#include <stdio.h>

char *text_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return size < 0 ? NULL : text;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t size = strlen(text), suffix_size = strlen(suffix);
    return size >= suffix_size && strcmp(text + size - suffix_size, suffix) == 0;
}

bool text_among(const char *word, const char *words)
{
    while (word && *words) {
        size_t size = strcspn(words, " ");
        if (strncmp(words, word, size) == 0 && !word[size])
            return true;
        words += size + (words[size] == ' ');
    }
    return false;
}
