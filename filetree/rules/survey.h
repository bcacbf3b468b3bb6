/* Walks the rules' trees for what they protect. It reads names alone and follows no link, and on
 * its way it adds the rules that the files call for. */
#pragma once

#include "filetree/rules/file_rules.h"

/* Each function may be NULL. */
struct survey {
    struct file_rules *rules;
    void *data;
    /* For each .git that is to be read-only. If this says false, it is passed over. */
    bool (*trusts)(void *data, const char *path);
    /* For each folder whose names matter, before it is read. */
    void (*enter)(void *data, const char *path);
    /* For each path that needs a mount of its own, perhaps more than once. With ACCESS_WRITE it may
     * need one only so that it cannot be renamed. `type` is a DT_ value. */
    void (*take)(void *data, const char *path, enum access access, int type);
};

/* Walks `path` and all below it, or with NULL every tree. */
void survey_walk(const struct survey *survey, const char *path);
/* Adds the rules that one path calls for: those of a repository, or of what a hidden link leads to.
 */
void survey_learn(struct file_rules *rules, const char *path);
