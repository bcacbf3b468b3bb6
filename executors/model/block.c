#include "executors/model/block.h"

#include "executors/model/options.h"
#include "support/text.h"

#include <stdio.h>

void language_from_tag(char name[LANGUAGE_SIZE], const char *tag)
{
    static const struct {
        const char *name, *aliases;
    } languages[] = {
        {"python", "py py3 python3 ipython ipython3"},
        {"pwsh", "powershell ps1"},
        {"julia", "jl"},
        {"javascript", "js"},
    };
    /* Braces are how R Markdown, Quarto and Pandoc write a tag. */
    const char *word = tag ? tag + strspn(tag, " \t{.") : "";
    size_t size = strcspn(word, " \t\r\n,:{}");
    size = size < LANGUAGE_SIZE ? size : text_whole_size(word, LANGUAGE_SIZE - 1);
    if (text_find_invalid(word, size))
        size = strlen(word = REPLACEMENT_CHARACTER);
    for (size_t i = 0; i < size; i++)
        name[i] = (char)(word[i] >= 'A' && word[i] <= 'Z' ? word[i] - 'A' + 'a' : word[i]);
    name[size] = '\0';
    for (size_t i = 0; i < COUNT(languages); i++)
        if (text_among(name, languages[i].aliases))
            snprintf(name, LANGUAGE_SIZE, "%s", languages[i].name);
}

cellkeep_block *cellkeep_block_new(const char *language, const char *code, size_t size,
                                   cellkeep_error **error)
{
    if (size > CELLKEEP_MAX_CODE_SIZE)
        return fail(error, CELLKEEP_INVALID,
                    "the block has %zu bytes of code, and the limit is %zu MiB; put data in a file",
                    size, CELLKEEP_MAX_CODE_SIZE / MIB),
               NULL;
    const char *bad = text_find_invalid(code, size);
    if (bad)
        return fail(error, CELLKEEP_INVALID, "the code is not UTF-8 at byte %td", bad - code + 1),
               NULL;
    cellkeep_block *block = calloc(1, sizeof *block + size + 1);
    if (!block)
        return fail_memory(error), NULL;
    *block = (cellkeep_block){.timeout = -1, .atomic = -1, .size = size};
    language_from_tag(block->language, language);
    if (size)
        memcpy(block->code, code, size);
    block->code[size] = '\0';
    return block;
}

cellkeep_block *block_copy(const cellkeep_block *block)
{
    size_t size = sizeof *block + block->size + 1;
    cellkeep_block *copy = malloc(size);
    if (!copy)
        return NULL;
    memcpy(copy, block, size);
    copy->comment = NULL;
    return copy;
}

void cellkeep_block_free(cellkeep_block *block)
{
    if (block)
        free(block->comment);
    free(block);
}

const char *cellkeep_block_language(const cellkeep_block *block)
{
    return *block->language ? block->language : NULL;
}

const char *cellkeep_block_code(const cellkeep_block *block, size_t *size)
{
    if (size)
        *size = block->size;
    return block->code;
}

cellkeep_status cellkeep_block_set_timeout(cellkeep_block *block, double seconds,
                                           cellkeep_error **error)
{
    TRY(options_check_seconds("timeout", seconds, error));
    block->timeout = seconds;
    return CELLKEEP_OK;
}

void cellkeep_block_set_atomic(cellkeep_block *block, bool atomic)
{
    block->atomic = atomic;
}

cellkeep_status cellkeep_block_set_comment(cellkeep_block *block, const char *markdown,
                                           cellkeep_error **error)
{
    size_t size = markdown ? strlen(markdown) : 0;
    if (size > CELLKEEP_MAX_COMMENT_SIZE)
        return fail(error, CELLKEEP_INVALID, "the comment has %zu bytes, and the limit is %zu KiB",
                    size, CELLKEEP_MAX_COMMENT_SIZE / KIB);
    if (size && text_find_invalid(markdown, size))
        return fail(error, CELLKEEP_INVALID, "the comment is not UTF-8");
    char *copy = size ? strdup(markdown) : NULL;
    if (size && !copy)
        return fail_memory(error);
    free(block->comment);
    block->comment = copy;
    return CELLKEEP_OK;
}

cellkeep_status cellkeep_block_set_jupyter_id(cellkeep_block *block, const char *id,
                                              cellkeep_error **error)
{
    size_t size = strlen(id);
    if (size >= sizeof block->jupyter_id || text_find_invalid(id, size))
        return fail(error, CELLKEEP_INVALID, "the request's id is too long, or not UTF-8");
    memcpy(block->jupyter_id, id, size + 1);
    return CELLKEEP_OK;
}

const char *cellkeep_block_comment(const cellkeep_block *block)
{
    return block->comment;
}
