#include "formats/quoting.h"

#include "executors/model/block.h"
#include "formats/source.h"
#include "support/text.h"

struct quoting quoting_begin(const char *language)
{
    char name[LANGUAGE_SIZE];
    language_from_tag(name, language);
    return (struct quoting){.is_python = !*name || text_equals(name, "python"),
                            .is_shell = text_among(name, "bash sh shell zsh")};
}

static void follow_python(struct quoting *quoting, const char *at)
{
    char quote = 0;
    for (; !source_ends_line(at); at++) {
        if (*at == '\\' && !source_ends_line(at + 1)) {
            at++;
        } else if (quoting->closer) {
            if (strncmp(at, quoting->closer, 3) == 0) {
                quoting->closer = NULL;
                at += 2;
            }
        } else if (quote) {
            quote = *at == quote ? '\0' : quote;
        } else if (*at == '#') {
            break;
        } else if (text_starts(at, "'''") || text_starts(at, "\"\"\"")) {
            quoting->closer = at;
            at += 2;
        } else if (*at == '"' || *at == '\'') {
            quote = *at;
        }
    }
}

static void follow_shell(struct quoting *quoting, const char *line)
{
    const char *at = source_skip_spaces(line);
    if (quoting->closer) {
        if (strncmp(at, quoting->closer, quoting->closer_size) == 0 &&
            source_is_blank(at + quoting->closer_size))
            quoting->closer = NULL;
        return;
    }
    while (*(at += strcspn(at, "<#\n")) == '<') {
        size_t arrows = strspn(at, "<");
        at += arrows;
        const char *word = at + strspn(at, "- \t'\"\\");
        if (arrows == 2 && strspn(word, LETTERS "_")) {
            quoting->closer = word;
            quoting->closer_size = strspn(word, NAME_CHARACTERS "-");
            return;
        }
    }
}

void quoting_follow(struct quoting *quoting, const char *line)
{
    if (quoting->is_python)
        follow_python(quoting, line);
    else if (quoting->is_shell)
        follow_shell(quoting, line);
}
