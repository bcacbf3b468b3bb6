/* Which of the caller's variables reach the code. */
#include "executors/places/environment.h"
#include "tests/harness/options.h"
#include "tests/harness/scratch.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static bool passes(const char *name, const char *value, const char *const *settings)
{
    cellkeep_options *options = new_options(settings);
    const char *before = getenv(name) ? format("%s", getenv(name)) : NULL;
    set_env(name, value);
    json_auto_t *env = environment_for_code(options);
    set_env(name, before);
    return text_equals(json_text_or(env, name, NULL), value);
}

static const char *manual_row(const char *heading)
{
    const char *row =
        strstr(read_file(SOURCE_ROOT "/docs/reference/options.md"), format("| %s |", heading));
    REQUIRE(row, "the manual has no row %s", heading);
    return format("%.*s", (int)strcspn(row, "\n"), row);
}

/* Every word of the manual's rows and of the source is tried as a variable. */
TEST(the_manual_lists_exactly_what_is_passed)
{
    const char *everywhere = manual_row("Everywhere"), *host = manual_row("On the host");
    const char *addresses = manual_row("Without credentials");
    const char *words = format("%s %s %s %s", everywhere, host, addresses,
                               read_file(SOURCE_ROOT "/executors/places/environment.c"));
    const char *clean = "https://index.invalid/simple", *secret = "https://a:b@index.invalid";
    for (size_t size; *words; words += size ? size : 1) {
        if (!(size = strspn(words, NAME_LETTERS)))
            continue;
        const char *name = format("%.*s", (int)size, words), *entry = format("`%s`", name);
        bool is_everywhere = strstr(everywhere, entry) || text_starts(name, "LC_");
        bool is_on_host = is_everywhere || strstr(host, entry);
        bool is_address = strstr(addresses, entry);
        bool is_proxy = strcasestr(name, "proxy");
        REQUIRE(passes(name, secret, NULL) == (is_on_host && !is_proxy) &&
                    passes(name, clean, NULL) == (is_on_host || is_address) &&
                    passes(name, secret, SETTINGS("docker")) == is_everywhere &&
                    passes(name, clean, SETTINGS("docker")) == (is_everywhere || is_address),
                "the manual and the code differ on %s", name);
    }
}

TEST(an_index_is_passed_where_it_means_the_same_and_holds_no_secret)
{
    const struct {
        const char *urls;
        bool on_host, in_container;
    } cases[] = {
        {"https://a.invalid/simple  http://b.invalid:81/", true, true},
        {"https://localhost.invalid/", true, true},
        {"https://a.invalid/ https://user:word@b.invalid/", false, false},
        {"https://token@a.invalid/", false, false},
        {"https://a.invalid/simple?token=1", false, false},
        {"https://a.invalid/ http://LocalHost:3141/simple", true, false},
        {"http://127.0.0.1/", true, false},
        {"http://[::1]:80/", true, false},
        {"file:///srv/wheels", true, false},
        {"/srv/wheels", true, false},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *name = "PIP_EXTRA_INDEX_URL", *urls = cases[i].urls;
        REQUIRE(passes(name, urls, NULL) == cases[i].on_host, "%s", urls);
        REQUIRE(passes(name, urls, SETTINGS("docker")) == cases[i].in_container, "%s", urls);
        assert_true(passes(name, urls, SETTINGS("docker", "env=PIP_EXTRA_INDEX_URL")));
    }
}
