/* The kinds of step that a soak is made of. Each leaves the session ready for any other. */
#pragma once

struct step {
    const char *name;
    void (*take)(void);
    /* How many of about a thousand steps are of this kind. */
    unsigned weight;
    /* What the profile must have. */
    unsigned traits;
};

/* Each list ends with an entry without a name. */
extern const struct step block_steps[], fault_steps[], file_steps[], holding_steps[], jump_steps[],
    saving_steps[];
