/* How a block is shown: live on a terminal, else as text or JSON when it ends. */
#pragma once

#include "cellkeep.h"
#include "cli/terminal/terminal.h"

struct view {
    bool json;
    bool live;
    struct terminal terminal;
    /* The display that was shown last, which an update can draw again in place. */
    char *display_id;
    size_t display_row;
    /* The terminal's last line says how far a copy has got. */
    bool shows_meter;
};

#define AUTO_VIEW CLEANUP(view_free) struct view

struct view view_new(bool json);
void view_free(struct view *view);

/* Takes what the getters of cellkeep_event give. `json` may be NULL. */
void view_event(struct view *view, cellkeep_event_type type, const char *text, size_t size,
                const char *json);
/* For when anything but progress is about to be shown. */
void view_erase_meter(struct view *view);
void view_result(struct view *view, const cellkeep_result *result);
/* Prints lines that hold words from a kernel, such as names, between blocks. */
void view_text(const char *text);

void view_prompt(struct view *view, const char *prompt);
/* Keeps track of the cursor after a prompt. `entered` is false if no line came. */
void view_answered(struct view *view, bool entered);
