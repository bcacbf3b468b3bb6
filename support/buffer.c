#include "support/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (extra > buffer->ceiling - buffer->size) {
        buffer->failed = true;
        return NULL;
    }
    size_t needed = buffer->size + extra + 1;
    if (needed > buffer->capacity) {
        size_t capacity = needed > 2 * buffer->capacity ? needed : 2 * buffer->capacity;
        char *data = realloc(buffer->data, capacity);
        if (!data) {
            buffer->failed = true;
            return NULL;
        }
        data[buffer->size] = '\0';
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return buffer->data + buffer->size;
}

void buffer_resize(struct buffer *buffer, size_t size)
{
    buffer->size = size;
    if (buffer->data)
        buffer->data[size] = '\0';
}

bool buffer_splice(struct buffer *buffer, size_t offset, size_t removed, const void *data,
                   size_t size)
{
    if (!buffer_reserve(buffer, size > removed ? size - removed : 0))
        return false;
    char *at = buffer->data + offset;
    if (size != removed)
        memmove(at + size, at + removed, buffer->size - offset - removed);
    if (size)
        memcpy(at, data, size);
    buffer_resize(buffer, buffer->size + size - removed);
    return true;
}

bool buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    return buffer_splice(buffer, buffer->size, 0, data, size);
}

bool buffer_add(struct buffer *buffer, const char *text)
{
    return buffer_append(buffer, text, strlen(text));
}

bool buffer_printf(struct buffer *buffer, const char *format, ...)
{
    char *made = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&made, format, arguments);
    va_end(arguments);
    if (size < 0) {
        buffer->failed = true;
        return false;
    }
    AUTO_FREE char *text = made;
    return buffer_append(buffer, text, (size_t)size);
}

void buffer_keep_tail(struct buffer *buffer, const char *data, size_t size)
{
    if (size > buffer->ceiling) {
        data += size - buffer->ceiling;
        size = buffer->ceiling;
    }
    if (buffer->size + size > buffer->ceiling)
        buffer_drop_front(buffer, buffer->size + size - buffer->ceiling);
    buffer_append(buffer, data, size);
}

void buffer_drop_front(struct buffer *buffer, size_t size)
{
    if (size)
        buffer_splice(buffer, 0, size, NULL, 0);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
    char *text = !buffer->failed && buffer_reserve(buffer, 0) ? TAKE(buffer->data) : NULL;
    buffer_free(buffer);
    return text;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = BUFFER(buffer->ceiling);
}
