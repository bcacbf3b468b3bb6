/* The session layer, over command executors that run shell blocks. */
#include "sessions/sessions.h"
#include "tests/harness/session.h"

#include <stdio.h>

#define UNTIL_GO ": > began; until [ -e go ]; do sleep 0.01; done"

static struct sessions *sessions;

/* What a test learns of one call. */
struct report {
    struct call *call;
    /* The handler does not return while this is set. */
    atomic_bool stalls;
    atomic_bool is_finishing, is_finished;
    atomic_size_t ticks;
    int end;
    bool cut_short;
    cellkeep_status status;
    char output[64];
};

static int64_t count_tick(struct call *call)
{
    struct report *report = call->data;
    report->ticks++;
    return NEVER;
}

static void fill_report(struct call *call, struct session *session,
                        const struct call_outcome *outcome)
{
    (void)session;
    struct report *report = call->data;
    json_auto_t *result = json_read(outcome->json, outcome->size, NULL);
    report->end = outcome->end;
    report->cut_short = outcome->cut_short;
    report->status = cellkeep_error_status(outcome->error);
    snprintf(report->output, sizeof report->output, "%s", json_text_or(result, "output", ""));
    report->is_finishing = true;
    while (report->stalls)
        usleep(1000);
    report->is_finished = true;
}

static struct report reports[16];
static size_t report_count;

static void free_sessions(void *unused)
{
    (void)unused;
    for (size_t i = 0; i < report_count; i++)
        reports[i].stalls = false;
    sessions_free(TAKE(sessions));
    report_count = 0;
}

static struct session_settings usual_settings(void)
{
    return (struct session_settings){
        .options = options_for(profile_find("command"), NULL),
        .max_sessions = 2,
        .max_calls = 3,
        .starts_on_demand = true,
        .record = {.max_results = MIB, .max_code = MIB},
    };
}

static void open_sessions(struct session_settings settings)
{
    cellkeep_error **error = new_error();
    sessions = sessions_new(&settings, error);
    REQUIRE(sessions, "%s", cellkeep_error_message(*error));
    keep(NULL, free_sessions);
}

/* `code` may be NULL. */
static struct report *new_call(enum call_operation operation, const char *caller, const char *code)
{
    static const struct call_handlers handlers = {.tick = count_tick, .finish = fill_report};
    struct report *report = &reports[report_count++];
    *report = (struct report){.call = call_new(&handlers, operation, caller, report)};
    if (code)
        report->call->block = cellkeep_block_new("sh", code, strlen(code), NULL);
    return report;
}

static const cellkeep_error *try_submit(const char *owner, const char *name, bool may_open,
                                        struct report *report)
{
    cellkeep_error **error = new_error();
    if (sessions_submit(sessions, owner, name, may_open, report->call, error) != CELLKEEP_OK)
        call_free(report->call);
    return *error;
}

static struct report *submit(const char *owner, const char *name, struct report *report)
{
    const cellkeep_error *error = try_submit(owner, name, true, report);
    REQUIRE(!error, "%s", cellkeep_error_message(error));
    return report;
}

static struct report *block(const char *caller, const char *code)
{
    return new_call(CALL_EXECUTE, caller, code);
}

static struct report *finished(struct report *report)
{
    WAIT_FOR(report->is_finished, PATIENCE, "the call has not finished");
    return report;
}

static void await_block(void)
{
    WAIT_FOR(exists("work/began"), PATIENCE, "the block has not begun");
}

static const char *names_of(const char *owner)
{
    struct buffer *names = new_buffer();
    sessions_list(sessions, owner, names);
    return buffer_text(names);
}

static void unref(void *session)
{
    session_unref(session);
}

static struct session *find(const char *owner, const char *name)
{
    return keep(sessions_find(sessions, owner, name), unref);
}

static json_int_t status_count(struct session *session, const char *key)
{
    return json_integer_value(json_object_get(keep_json(session_status(session)), key));
}

TEST(owners_do_not_see_each_others_sessions)
{
    open_sessions(usual_settings());
    finished(submit("ann", "private", block("1", "true")));
    struct report *running = submit("ann", "same", block("1", UNTIL_GO "; echo ann"));
    await_block();
    assert_null(find("bob", "same"));
    assert_text(names_of("bob"), "");
    assert_error(try_submit("bob", "private", false, block("1", "true")), CELLKEEP_NOT_STARTED,
                 "no session 'private'");

    assert_text(finished(submit("bob", "same", block("1", "echo bob")))->output, "bob\n");
    assert_text(names_of("ann"), "'private', 'same'");
    assert_text(names_of("bob"), "'same'");
    assert_int_equal(status_count(find("ann", "same"), "blocks"), 0);
    assert_int_equal(status_count(find("bob", "same"), "blocks"), 1);

    sessions_cancel(sessions, "bob", "1");
    write_file("work/go", "");
    assert_text(finished(running)->output, "ann\n");
}

TEST(each_owner_has_a_limit_of_its_own)
{
    open_sessions(usual_settings());
    for (const char *const *name = SETTINGS("a", "b"); *name; name++)
        finished(submit("ann", *name, block("1", "true")));
    assert_error(try_submit("ann", "c", true, block("1", "true")), CELLKEEP_BUSY, "'a', 'b'");
    finished(submit("bob", "c", block("1", "true")));
    finished(submit("bob", "d", block("1", "true")));
    const cellkeep_error *error = try_submit("bob", "e", true, block("1", "true"));
    assert_error(error, CELLKEEP_BUSY, "'c', 'd'");
    assert_lacks(cellkeep_error_message(error), "'a'");
}

TEST(a_slow_handler_holds_up_only_its_own_session)
{
    open_sessions(usual_settings());
    struct report *slow = block("1", "true");
    slow->stalls = true;
    submit(SOLE_OWNER, "slow", slow);
    WAIT_FOR(slow->is_finishing, PATIENCE, "the handler has not begun");
    struct report *behind = submit(SOLE_OWNER, "slow", block("2", "echo behind"));

    assert_text(finished(submit(SOLE_OWNER, "other", block("3", "echo free")))->output, "free\n");
    finished(submit(SOLE_OWNER, "other", new_call(CALL_CLOSE, "4", NULL)));
    assert_text(names_of(SOLE_OWNER), "'slow'");
    assert_false(behind->is_finishing);
    slow->stalls = false;
    assert_text(finished(behind)->output, "behind\n");
}

TEST(work_in_one_session_does_not_wake_another)
{
    open_sessions(usual_settings());
    struct report *reservation = new_call(CALL_HANDLER_ONLY, "holder", NULL);
    reservation->call->reserves = true;
    finished(submit(SOLE_OWNER, "quiet", reservation));
    struct report *waiting = submit(SOLE_OWNER, "quiet", block("other", "true"));
    WAIT_FOR(waiting->ticks, PATIENCE, "the session has not seen the call");
    size_t before = waiting->ticks;

    enum {
        BLOCKS = 12
    };
    for (int i = 0; i < BLOCKS; i++) {
        finished(submit(SOLE_OWNER, "busy", block("1", "echo on")));
        sessions_cancel(sessions, SOLE_OWNER, "1");
    }
    /* Its own start may have left it a wake-up or two. */
    assert_in_range(waiting->ticks - before, 0, BLOCKS / 3);
}

TEST(a_reservation_keeps_others_waiting_until_its_caller_leaves)
{
    open_sessions(usual_settings());
    struct report *first = block("holder", "echo 1 > log");
    first->call->reserves = true;
    finished(submit(SOLE_OWNER, "s", first));
    struct session *session = find(SOLE_OWNER, "s");
    assert_true(session_would_wait(session, "other"));
    struct report *other = submit(SOLE_OWNER, "s", block("other", "cat log"));
    assert_false(session_would_wait(session, "holder"));
    finished(submit(SOLE_OWNER, "s", block("holder", "echo 2 >> log")));
    assert_int_equal(status_count(session, "waiting"), 1);
    session_leave(session, "holder");
    assert_text(finished(other)->output, "1\n2\n");
}

TEST(every_call_is_finished_when_cancelled_or_stopped)
{
    open_sessions(usual_settings());
    struct report *running = submit(SOLE_OWNER, "s", block("1", UNTIL_GO));
    struct report *cancelled = submit(SOLE_OWNER, "s", block("2", ": > ran"));
    struct report *waiting = submit(SOLE_OWNER, "s", block("3", ": > ran"));
    await_block();
    assert_error(try_submit(SOLE_OWNER, "s", true, block("4", "true")), CELLKEEP_BUSY, "3 calls");
    struct session *session = find(SOLE_OWNER, "s");
    session_cancel(session, "2");
    assert_int_equal(finished(cancelled)->end, CALL_WITHDRAWN);

    session_stop(session);
    assert_text(names_of(SOLE_OWNER), "");
    assert_int_equal(finished(running)->end, CALL_SERVED);
    assert_true(running->cut_short);
    assert_int_equal(finished(waiting)->end, CALL_DROPPED);
    assert_false(exists("work/ran"));
}

TEST(a_failed_start_fails_those_who_wait_and_frees_the_name)
{
    struct session_settings settings = usual_settings();
    settings.options = options_for(profile_find("command"), SETTINGS("init=" UNTIL_GO "; false"));
    open_sessions(settings);
    struct report *first = submit(SOLE_OWNER, "s", block("1", "true"));
    struct report *second = submit(SOLE_OWNER, "s", block("2", "true"));
    write_file("work/go", "");
    assert_int_equal(finished(first)->status, CELLKEEP_UNAVAILABLE);
    assert_text(names_of(SOLE_OWNER), "");
    assert_int_equal(finished(second)->status, CELLKEEP_UNAVAILABLE);
}

TEST(a_session_that_started_on_demand_expires)
{
    struct session_settings settings = usual_settings();
    settings.idle_timeout = 0.05;
    open_sessions(settings);
    assert_text(finished(submit(SOLE_OWNER, "s", block("1", "sleep 0.2; echo on")))->output,
                "on\n");
    WAIT_FOR(!*names_of(SOLE_OWNER), PATIENCE, "the session is still open");
}
