#include "cli/verbs/run/recording.h"

#include "cli/drivers/client.h"
#include "cli/report.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/loop.h"
#include "support/text.h"

#include <fcntl.h>
#include <sys/stat.h>

/* Each save rewrites the file. Pausing for a multiple of the time that took keeps saving to a
 * fixed share of the run, however large the notebook grows. */
#define PAUSE_FACTOR 20
#define LEAST_PAUSE (500 * MILLISECOND)

cellkeep_status recording_open(struct recording *recording, const struct arguments *arguments,
                               cellkeep_error **error)
{
    const char *path = arguments_value(arguments, "notebook");
    *recording = (struct recording){
        .path = path,
        .folder = -1,
        .options = arguments->options,
        .tags_cells = arguments_have(arguments, "keep-going"),
        .preload = cellkeep_options_text(arguments->options, CELLKEEP_OPTION_PRELOAD)};
    if (!path)
        return CELLKEEP_OK;
    TRY(arguments_check_notebook_name(path, error));
    AUTO_FREE char *folder = path_folder(path);
    if (!folder || access(folder, W_OK) < 0 ||
        (recording->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail_errno(error, CELLKEEP_INVALID, "cannot write %s", path);
    if (cellkeep_options_is_set(arguments->options, CELLKEEP_OPTION_MAX_STRUCTURED))
        return CELLKEEP_OK;
    return cellkeep_options_set_number(arguments->options, CELLKEEP_OPTION_MAX_STRUCTURED,
                                       CELLKEEP_MAX_DOCUMENT_SIZE, error);
}

void recording_free(struct recording *recording)
{
    close_descriptor(&recording->folder);
    cellkeep_notebook_free(recording->own);
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat first, second;
    return stat(path, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static cellkeep_status add_prose(cellkeep_notebook *notebook, const struct input *input,
                                 size_t index, cellkeep_error **error)
{
    const char *prose = input->document ? cellkeep_document_prose(input->document, index) : "";
    return *prose ? cellkeep_notebook_add_markdown(notebook, prose, error) : CELLKEEP_OK;
}

static cellkeep_status add_skipped_fence(cellkeep_notebook *notebook, const cellkeep_block *block,
                                         cellkeep_error **error)
{
    const char *code = cellkeep_block_code(block, NULL), *language = cellkeep_block_language(block);
    AUTO_BUFFER fence = BUFFER(GIB);
    buffer_add(&fence, "```");
    for (const char *run = code; (run = strchr(run, '`')); run += strspn(run, "`"))
        for (size_t size = strspn(run, "`"); fence.size <= size && buffer_add(&fence, "`");)
            continue;
    AUTO_FREE char *text = text_format("%s%s\n%s\n%s", buffer_text(&fence),
                                       language ? language : "", code, buffer_text(&fence));
    return text ? cellkeep_notebook_add_markdown(notebook, text, error) : fail_memory(error);
}

static cellkeep_status add_preload(struct recording *recording, cellkeep_error **error)
{
    const char *code = recording->preload;
    if (!code || !*code)
        return CELLKEEP_OK;
    AUTO(cellkeep_block) *block = cellkeep_block_new(NULL, code, strlen(code), error);
    return block ? cellkeep_notebook_add_block(recording->notebook, block, NULL, error)
                 : CELLKEEP_INVALID;
}

/* The prose has its cells already. */
static cellkeep_status add_without_comment(cellkeep_notebook *notebook, const cellkeep_block *block,
                                           cellkeep_error **error)
{
    size_t size;
    const char *code = cellkeep_block_code(block, &size);
    AUTO(cellkeep_block) *bare =
        cellkeep_block_new(cellkeep_block_language(block), code, size, error);
    return bare ? cellkeep_notebook_add_block(notebook, bare, NULL, error) : CELLKEEP_INVALID;
}

/* Lays out the input whose steps begin at `*next`, and moves past them. */
static cellkeep_status lay_out(struct recording *recording, struct plan *plan, size_t *next,
                               cellkeep_error **error)
{
    cellkeep_notebook *notebook = recording->notebook;
    const struct input *input = plan->steps[*next].input;
    size_t offset = input->notebook == notebook ? 0 : cellkeep_notebook_count(notebook);
    if (input->notebook && input->notebook != notebook)
        TRY(cellkeep_notebook_add_cells(notebook, input->notebook, error));
    /* Old outputs would pass for this run's; but where they have no other copy, they stay. */
    bool clears = input->notebook && !is_same_file(input->name, recording->path);
    size_t count = 0;
    for (; *next < plan->count && plan->steps[*next].input == input; ++*next, count++) {
        struct step *step = &plan->steps[*next];
        TRY(add_prose(notebook, input, step->index, error));
        step->cell = input->notebook ? offset + step->index : cellkeep_notebook_count(notebook);
        if (clears)
            TRY(cellkeep_notebook_record(notebook, step->cell, NULL, error));
        else if (step->is_skipped)
            TRY(add_skipped_fence(notebook, step->block, error));
        else if (!input->notebook)
            TRY(add_without_comment(notebook, step->block, error));
    }
    return add_prose(notebook, input, count, error);
}

static cellkeep_status hide_secrets(struct recording *recording, cellkeep_error **error)
{
    if (recording->driver->session)
        return client_hide_secrets(recording->driver, recording->notebook, error);
    AUTO_FREE char *secrets = cellkeep_options_secrets(recording->options);
    return secrets ? cellkeep_notebook_hide_secrets(recording->notebook, secrets, error)
                   : fail_memory(error);
}

cellkeep_status recording_begin(struct recording *recording, struct plan *plan,
                                struct driver *driver, cellkeep_error **error)
{
    if (!recording->path)
        return CELLKEEP_OK;
    recording->driver = driver;
    recording->notebook = plan->inputs[0].notebook;
    if (!recording->notebook && !(recording->notebook = recording->own = cellkeep_notebook_new()))
        return fail_memory(error);
    TRY(hide_secrets(recording, error));
    TRY(cellkeep_notebook_set_kernel(recording->notebook, driver->description, error));
    if (plan_first_notebook(plan))
        recording->tags_cells = false;
    else
        TRY(add_preload(recording, error));
    for (size_t next = 0; next < plan->count;)
        TRY(lay_out(recording, plan, &next, error));
    recording->is_unsaved = true;
    return recording_save(recording, error);
}

cellkeep_status recording_save(struct recording *recording, cellkeep_error **error)
{
    if (!recording->is_unsaved)
        return CELLKEEP_OK;
    int64_t begun = clock_now();
    cellkeep_status status = cellkeep_notebook_save_at(recording->notebook, recording->folder,
                                                       basename(recording->path), error);
    int64_t pause = PAUSE_FACTOR * (clock_now() - begun);
    recording->next_save = clock_now() + (pause > LEAST_PAUSE ? pause : LEAST_PAUSE);
    recording->is_unsaved = status != CELLKEEP_OK;
    return status;
}

static void save_meanwhile(void *data)
{
    struct recording *recording = data;
    AUTO(cellkeep_error) *error = NULL;
    if (recording_save(recording, &error) && !recording->has_warned) {
        report_notice("%s; going on, to try again later", cellkeep_error_message(error));
        recording->has_warned = true;
    }
}

cellkeep_status recording_add(struct recording *recording, const struct step *step,
                              const cellkeep_result *result, cellkeep_error **error)
{
    if (!recording->path)
        return CELLKEEP_OK;
    recording->is_unsaved = true;
    recording->driver->alarm = (struct alarm){recording->next_save, save_meanwhile, recording};
    cellkeep_notebook *notebook = recording->notebook;
    if (!recording->tags_cells)
        return cellkeep_notebook_record(notebook, step->cell, result, error);
    size_t before = cellkeep_notebook_count(notebook);
    TRY(cellkeep_notebook_record_step(notebook, step->cell + recording->inserted, result, error));
    recording->inserted += cellkeep_notebook_count(notebook) - before;
    return CELLKEEP_OK;
}

cellkeep_status recording_clear_from(struct recording *recording, const struct plan *plan,
                                     size_t first, cellkeep_error **error)
{
    for (size_t i = first; recording->path && i < plan->count; i++)
        if (plan->steps[i].input->notebook)
            TRY(cellkeep_notebook_record(recording->notebook, plan->steps[i].cell, NULL, error));
    return CELLKEEP_OK;
}
