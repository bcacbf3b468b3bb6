#include "cli/arguments.h"

#include "cli/executor_flags.h"
#include "cli/report.h"
#include "support/handles.h"
#include "support/text.h"

#define HELP_COLUMN 33

static const struct flag help_flags[] = {{"help", NULL, "show this help", 'h'}, {0}};

struct parser {
    struct arguments *arguments;
    const struct usage *usage;
    /* The words not yet read; NULL ends them. */
    char **words;
};

static void print_flags(const struct flag *flag)
{
    for (; flag && flag->name; flag++) {
        char letter[] = {'-', flag->letter, ',', '\0'};
        AUTO_FREE char *spelling = text_format("  %3s --%s %s", flag->letter ? letter : "",
                                               flag->name, flag->value ? flag->value : "");
        print_format("%-*s  %s\n", HELP_COLUMN, spelling ? spelling : "", flag->help);
    }
}

static void print_help(const struct usage *usage)
{
    print_format("Usage: cellkeep %s\n\n%s\n\nOptions:\n", usage->synopsis, usage->about);
    print_flags(usage->flags);
    print_flags(help_flags);
    for (size_t i = 0; usage->executor_flags && executor_flag_groups[i].title; i++) {
        print_format("\n%s:\n", executor_flag_groups[i].title);
        print_flags(executor_flag_groups[i].flags);
    }
}

/* `word` is "--name", "--name=value", "-n" or "-nvalue". */
static const struct flag *find_flag(const struct flag *flag, const char *word)
{
    size_t size = strcspn(word + 2, "=");
    for (; flag && flag->name; flag++)
        if (word[1] == '-' ? strlen(flag->name) == size && strncmp(flag->name, word + 2, size) == 0
                           : flag->letter == word[1])
            return flag;
    return NULL;
}

static cellkeep_status read_flag(struct parser *parser, const char *word, cellkeep_error **error)
{
    const struct flag *flag = find_flag(parser->usage->flags, word);
    flag = flag ? flag : find_flag(help_flags, word);
    bool is_executor_flag = !flag && parser->usage->executor_flags;
    for (size_t i = 0; is_executor_flag && !flag && executor_flag_groups[i].title; i++)
        flag = find_flag(executor_flag_groups[i].flags, word);
    if (!flag)
        return fail(error, CELLKEEP_INVALID, "there is no flag %.*s here; --help lists them",
                    (int)strcspn(word, "=\n"), word);

    const char *equals = strchr(word, '=');
    const char *value = word[1] == '-' ? (equals ? equals + 1 : NULL) : (word[2] ? word + 2 : NULL);
    if (value && !flag->value && !is_executor_flag)
        return fail(error, CELLKEEP_INVALID, "--%s takes no value", flag->name);
    if (!value && flag->value && !*parser->words)
        return fail(error, CELLKEEP_INVALID, "%s needs a value: %s", word, flag->value);
    if (!value && flag->value)
        value = *parser->words++;

    struct arguments *arguments = parser->arguments;
    arguments->items[arguments->count++] = (struct argument){flag->name, value, is_executor_flag};
    AUTO(cellkeep_error) *cause = NULL;
    if (is_executor_flag && cellkeep_options_parse(arguments->options, flag->name, value, &cause))
        return fail(error, cellkeep_error_status(cause), "%s%s",
                    text_starts(cellkeep_error_message(cause), flag->name) ? "--" : "",
                    cellkeep_error_message(cause));
    return CELLKEEP_OK;
}

/* Goes on past a mistake, since a later --json or --help decides how it is reported. */
static void read_words(struct parser *parser, cellkeep_error **error)
{
    struct arguments *arguments = parser->arguments;
    const struct usage *usage = parser->usage;
    size_t operands = 0;
    bool flags_ended = false;
    while (*parser->words) {
        const char *word = *parser->words++;
        if (flags_ended || *word != '-' || !word[1]) {
            arguments->items[arguments->count++] = (struct argument){.value = word};
            if (++operands > usage->most_operands && !*error)
                fail(error, CELLKEEP_INVALID, "'%s' is one word too many for: cellkeep %s", word,
                     usage->synopsis);
        } else if (text_equals(word, "--")) {
            flags_ended = true;
        } else {
            read_flag(parser, word, *error ? NULL : error);
        }
    }
    if (operands < usage->least_operands && !*error)
        fail(error, CELLKEEP_INVALID, "a word is missing from: cellkeep %s", usage->synopsis);
}

bool arguments_parse(struct arguments *arguments, const struct usage *usage, int argc, char **argv)
{
    AUTO(cellkeep_error) *error = NULL;
    *arguments = (struct arguments){.items = calloc((size_t)argc, sizeof *arguments->items),
                                    .options = cellkeep_options_new()};
    if (arguments->items && arguments->options)
        read_words(&(struct parser){arguments, usage, argv + 1}, &error);
    else
        fail_memory(&error);
    if (arguments_have(arguments, "help"))
        return print_help(usage), false;
    if (arguments_have(arguments, "json"))
        report_as_json();
    if (error)
        arguments->exit_code = report_error(error);
    return !error;
}

void arguments_free(struct arguments *arguments)
{
    free(arguments->items);
    cellkeep_options_free(arguments->options);
}

static const struct argument *find_last(const struct arguments *arguments, const char *name)
{
    for (size_t i = arguments->count; i--;)
        if (text_equals(arguments->items[i].name, name))
            return &arguments->items[i];
    return NULL;
}

bool arguments_have(const struct arguments *arguments, const char *name)
{
    return find_last(arguments, name);
}

const char *arguments_value(const struct arguments *arguments, const char *name)
{
    const struct argument *found = find_last(arguments, name);
    return found ? found->value : NULL;
}

const char *arguments_operand(const struct arguments *arguments, size_t index)
{
    for (size_t i = 0; i < arguments->count; i++)
        if (!arguments->items[i].name && !index--)
            return arguments->items[i].value;
    return NULL;
}

cellkeep_status arguments_check_notebook_name(const char *path, cellkeep_error **error)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, ".ipynb") == 0
               ? CELLKEEP_OK
               : fail(error, CELLKEEP_INVALID, "a notebook's name ends in .ipynb, unlike '%s'",
                      path);
}
