#include "supervisor/undo/steps.h"

#include "supervisor/undo/history.h"
#include "supervisor/undo/report.h"

/* A few more than the kernel ever holds. */
#define MOST_STEPS 104

static void give_up(struct mark_of_files *mark)
{
    report_add(FACT_GIVEN_UP, 0, mark->label);
    mark_forget(mark->label);
}

static bool has_old_copy(const struct mark_of_files *mark)
{
    for (const struct saved *saved = mark->saved; saved; saved = saved->next)
        if (saved->state.kind == ENTRY_FILE && saved->state.copy &&
            saved->state.copy != saved->node->state.copy)
            return true;
    return false;
}

static bool is_spoilt(const struct mark_of_files *mark)
{
    return mark->is_spoilt;
}

static bool is_one_too_many(const struct mark_of_files *mark)
{
    return mark->later_steps + 1 >= MOST_STEPS;
}

static bool is_any(const struct mark_of_files *mark)
{
    return mark != NULL;
}

/* False if there is none. */
static bool give_up_oldest(bool (*is_meant)(const struct mark_of_files *mark))
{
    struct mark_of_files *oldest = NULL;
    for (struct mark_of_files *mark = NULL; (mark = mark_next(mark));)
        if (mark->is_step && (!oldest || mark->later_steps > oldest->later_steps) && is_meant(mark))
            oldest = mark;
    if (oldest)
        give_up(oldest);
    return oldest;
}

void steps_make_way_for_mark(void)
{
    give_up_oldest(is_one_too_many);
}

void steps_make_way_for_copy(uint64_t size)
{
    while (copies_lack_room(size) && give_up_oldest(has_old_copy))
        continue;
}

void steps_keep_to_share(void)
{
    while (give_up_oldest(is_spoilt) || (copies_are_crowded() && give_up_oldest(has_old_copy)))
        continue;
}

void steps_give_up_all(void)
{
    while (give_up_oldest(is_any))
        continue;
}
