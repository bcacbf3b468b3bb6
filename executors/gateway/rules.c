#include "executors/gateway/rules.h"

#include "support/text.h"

#define MAX_RULES 1000

static cellkeep_status append(struct rules *rules, const struct rule *rule, cellkeep_error **error)
{
    if (rules->count == MAX_RULES)
        return fail(error, CELLKEEP_INVALID, "--allow-host takes %d hosts at most", MAX_RULES);
    struct rule *list = reallocarray(rules->list, rules->count + 1, sizeof *list);
    if (!list)
        return fail_memory(error);
    rules->list = list;
    list[rules->count++] = *rule;
    return CELLKEEP_OK;
}

static const char *advise(const char *entry)
{
    if (strchr(entry, '/'))
        return "; give the host alone, with no scheme, path or mask";
    if (strpbrk(entry, ", "))
        return "; give the option once for each host";
    if (strchr(entry, ':') != strrchr(entry, ':') && *entry != '[')
        return "; an IPv6 address goes in brackets";
    if (text_count_characters(entry, strlen(entry)) < strlen(entry))
        return "; give the name's xn-- form";
    return "";
}

cellkeep_status rules_add(struct rules *rules, const char *entry, cellkeep_error **error)
{
    struct rule rule = {.is_wildcard = text_starts(entry, "*.")};
    const struct target *target = &rule.target;
    const char *name = entry + (rule.is_wildcard ? strlen("*.") : 0);
    if (!target_parse(&rule.target, name, strlen(name)) ||
        (rule.is_wildcard && target_is_address(target)))
        return fail(error, CELLKEEP_INVALID,
                    "--allow-host takes NAME[:PORT], *.NAME[:PORT] or " PYPI ", not '%.300s'%s",
                    entry, advise(entry));
    if (target_is_address(target) && *name != '[' && !text_starts(name, target->host))
        return fail(error, CELLKEEP_INVALID,
                    "--allow-host %s would mean the address %s; write that, if it is meant", entry,
                    target->host);
    rule.is_trusted = target_is_loopback(target);
    if (rule.is_trusted && !target->port)
        return fail(error, CELLKEEP_INVALID,
                    "--allow-host %s would open all of this machine's services; add a port, as in "
                    "%s:8000",
                    entry, entry);
    return append(rules, &rule, error);
}

cellkeep_status rules_trust(struct rules *rules, const struct target *target,
                            cellkeep_error **error)
{
    return append(rules, &(struct rule){*target, .is_trusted = true}, error);
}

void rules_free(struct rules *rules)
{
    free(rules->list);
    *rules = (struct rules){0};
}

static bool matches(const struct rule *rule, const struct target *target)
{
    if (rule->target.port && rule->target.port != target->port)
        return false;
    return rule->is_wildcard ? target_is_below(target, rule->target.host)
                             : text_equals(target->host, rule->target.host);
}

static bool has_rule(const struct rules *rules, const struct target *target, bool must_trust)
{
    for (size_t i = 0; i < rules->count; i++)
        if (matches(&rules->list[i], target) && (rules->list[i].is_trusted || !must_trust))
            return true;
    return false;
}

bool rules_allow(const struct rules *rules, const struct target *target)
{
    return has_rule(rules, target, false);
}

bool rules_allow_address(const struct rules *rules, const struct target *target,
                         const struct target *address)
{
    return target_is_public(address) || rules_allow(rules, address) ||
           has_rule(rules, target, true);
}

const struct rule *rules_find_port(const struct rules *rules, int port)
{
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = &rules->list[i];
        if (rule->target.port == port && !rule->is_wildcard &&
            text_among(rule->target.host, "127.0.0.1 localhost 0.0.0.0"))
            return rule;
    }
    return NULL;
}
