/* Databases, and other files that the session has open or mapped. */
#include "tests/executors/undoing/undoing.h"

#define FILL "db.executemany('insert into t values (?)', [(n,) for n in range(20000)])\n"

static const char *const journals[] = {"delete", "wal"};

/* What a failed block does to the database. The cache is so small that half a transaction reaches
 * the disk. */
static const char *const harms[] = {
    FILL,
    FILL "db.commit()",
    "db.execute('drop table t'); db.commit(); db.close()",
    "db.commit(); db.close(); os.remove('a.db')",
    "for name in glob.glob('a.db*'): os.rename(name, 'moved-' + name)",
};

/* It leaves one row committed, and one not. */
static void open_sqlite(cellkeep_executor *executor, const char *journal)
{
    assert_runs(executor, format("import glob, os, sqlite3\n"
                                 "for name in glob.glob('a.db*'): os.remove(name)\n"
                                 "db = sqlite3.connect('a.db')\n"
                                 "db.executescript('pragma journal_mode=%s; pragma cache_size=5;'\n"
                                 "  'create table t(x); insert into t values (1)')\n"
                                 "db.execute('insert into t values (2)')",
                                 journal));
}

static void check_sqlite(cellkeep_executor *executor, const json_t *answer)
{
    assert_json(json_object_get(answer, "not_restored"), "[]");
    assert_prints(executor,
                  "db.execute('insert into t values (3)'); db.commit()\n"
                  "db.execute('insert into t values (4)'); db.commit()\n"
                  "print(db.execute('select sum(x) from t').fetchall())",
                  "[(10,)]");
    assert_printed(run_in(executor, "sh",
                          "python -c \"import sqlite3; ask = sqlite3.connect('a.db').execute\n"
                          "print(*ask('pragma integrity_check'), *ask('select sum(x) from t'))\""),
                   "('ok',) (10,)");
    assert_runs(executor, "db.close()");
}

static void for_each_harm(const json_t *(*undo)(cellkeep_executor *executor, const char *harm))
{
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    for (size_t i = 0; i < COUNT(journals) * COUNT(harms); i++) {
        const char *journal = journals[i % COUNT(journals)], *harm = harms[i / COUNT(journals)];
        test_context("%s: %s", journal, harm);
        open_sqlite(executor, journal);
        check_sqlite(executor, undo(executor, harm));
    }
}

static const json_t *by_an_error(cellkeep_executor *executor, const char *harm)
{
    const cellkeep_result *result = run_and_fail(executor, harm);
    assert_ends(result, "error 1 restored");
    return fields(result);
}

static const json_t *by_a_crash(cellkeep_executor *executor, const char *harm)
{
    return fields(run(executor, format("%s\n" CRASH, harm)));
}

static const json_t *by_two_rollbacks(cellkeep_executor *executor, const char *harm)
{
    query(executor, CELLKEEP_QUERY_CHECKPOINT, "open");
    assert_runs(executor, harm);
    query(executor, CELLKEEP_QUERY_ROLLBACK, "open");
    assert_runs(executor, harm);
    return query(executor, CELLKEEP_QUERY_ROLLBACK, "open");
}

TEST_ON(BUNDLED, sqlite_goes_on_with_its_transaction_after_an_error)
{
    for_each_harm(by_an_error);
}

TEST_ON(BUNDLED, sqlite_goes_on_with_its_transaction_after_a_crash)
{
    for_each_harm(by_a_crash);
}

TEST_ON(BUNDLED, sqlite_goes_on_with_its_transaction_after_rollbacks)
{
    for_each_harm(by_two_rollbacks);
}

TEST_ON(BUNDLED, sqlite_goes_on_after_a_shell_block_is_undone)
{
    static const struct {
        const char *code, *ending;
    } blocks[] = {
        {"echo harm | dd of=a.db conv=notrunc; false", "error 1 kept"},
        {"rm a.db*; false", "error 1 restored"},
    };
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    for (size_t i = 0; i < COUNT(journals) * COUNT(blocks); i++) {
        open_sqlite(executor, journals[i / COUNT(blocks)]);
        const cellkeep_result *result =
            run_atomic_in(executor, "sh", blocks[i % COUNT(blocks)].code);
        assert_ends(result, blocks[i % COUNT(blocks)].ending);
        check_sqlite(executor, fields(result));
    }
}

TEST_ON(BUNDLED, a_database_has_its_lock_again)
{
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    open_sqlite(executor, "delete");
    run_and_fail(executor, "db.commit(); db.close(); os.remove('a.db')");
    assert_has(output(run_in(executor, "sh",
                             "python -c \"import sqlite3\n"
                             "sqlite3.connect('a.db', timeout=0).execute('begin immediate')\"")),
               "database is locked");
}

TEST_ON(BUNDLED, a_database_over_the_budget_keeps_its_own_log)
{
    cellkeep_executor *executor = start(SETTINGS(UNDOING, "undo-budget=150k"));
    open_sqlite(executor, "wal");
    const cellkeep_result *result =
        run(executor, FILL FILL "db.commit(); db.execute('pragma wal_checkpoint(truncate)')\n"
                                "db.execute('delete from t where x = 7'); db.commit()");
    if (!json_text_or(fields(result), "files_unprotected", NULL))
        skip(); /* There are reflinks. */
    const char *harm = "db.execute('update t set x = 0'); db.commit()\n"
                       "db.execute('pragma wal_checkpoint(truncate)')\n";
    assert_has(closing_line(run_and_fail(executor, harm)), "was not undone");
    result = run(executor, "db.execute('delete from t where rowid % 2'); db.commit()\n"
                           "db.execute('pragma wal_checkpoint(truncate)')\n" CRASH);
    assert_has(closing_line(result), "another file of its database is left");
    assert_prints(executor, "print(*sqlite3.connect('a.db').execute('pragma integrity_check'))",
                  "('ok',)");
}

TEST_ON(BUNDLED | HOST, duckdb_goes_on)
{
    static const char *const duck_harms[] = {
        "db.execute('insert into t select * from range(300000)')",
        "db.execute('drop table t; checkpoint')",
        "db.close(); os.remove('a.duckdb')",
    };
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    assert_runs(executor, "import duckdb, os; db = duckdb.connect('a.duckdb')\n"
                          "db.execute('create table t(x int)')");
    for (size_t i = 0; i < 2 * COUNT(duck_harms); i++) {
        test_context("%zu", i);
        assert_runs(executor, "db.execute('insert into t values (1)')");
        const json_t *answer = (i % 2 ? by_a_crash : by_an_error)(executor, duck_harms[i / 2]);
        assert_json(json_object_get(answer, "not_restored"), "[]");
        assert_prints(executor, "print(*db.execute('select sum(x) from t').fetchone())",
                      format("%zu", i + 1));
    }
    assert_prints(
        executor,
        "db.close(); print(*duckdb.connect('a.duckdb').execute('select sum(x) from t').fetchone())",
        "6");
}

TEST_ON(BUNDLED, writes_through_a_mapping_are_undone)
{
    write_file("work/data", "0000");
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    assert_runs(executor, "import mmap, os\n"
                          "with open('data', 'r+b') as f: m = mmap.mmap(f.fileno(), 0)");
    assert_runs(executor, "m[0:1] = b'1'");
    assert_runs(executor, "m[1:2] = b'2'");
    run_and_fail(executor, "m[:] = b'xxxx'");
    assert_prints(executor, "print(m[:].decode())", "1200");
    run_and_fail(executor, "os.remove('data')");
    assert_prints(executor, "m[2:3] = b'3'; print(open('data').read())", "1230");
}

TEST_ON(BUNDLED, open_files_go_on_where_they_were)
{
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    assert_runs(executor,
                "import gzip, os\n"
                "files = open('log', 'ab'), open('out', 'wb'), gzip.open('out.gz', 'wb')\n"
                "for f in files: f.write(b'written '); f.flush(); f.write(b'buffered ')");
    const cellkeep_result *result =
        run_and_fail(executor, "for f in files: f.write(b'bad '); f.close()\nos.remove('out')");
    assert_json(json_object_get(fields(result), "not_restored"), "[]");
    assert_prints(executor,
                  "for f in files: f.write(b'end'); f.close()\n"
                  "print({open('log', 'rb').read(), open('out', 'rb').read(), "
                  "gzip.open('out.gz').read()})",
                  "{b'written buffered end'}");
}
