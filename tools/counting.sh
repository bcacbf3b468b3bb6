# shellcheck shell=bash disable=SC2154
# Counts the tests that the parts of tools/test run, whether with pytest, Meson or a C program.

# One line a run: its part, then how many tests passed, failed and were skipped.
tally=$state/tally
log=$state/test.log
# What went wrong, to be said again where the end of a long log shows it.
failures=$state/failures
: >"$tally"
: >"$failures"

# Runs a command whose last line is like "3 passed, 1 failed".
counted() {
    local status=0 word counts=()
    "$@" 2>&1 | tee "$log" || status=$?
    for word in passed failed skipped; do
        counts+=("$(tail -n 1 "$log" | grep -oP "\\d+(?= $word)" || echo 0)")
    done
    echo "$part ${counts[*]}" >>"$tally"
    grep -E '^(FAIL|FAILED|ERROR) ' "$log" | cut -c 1-300 >>"$failures" || true
    return $status
}

# Copies what cmocka programs printed, then names each test that failed, and gives the counts.
sum_up_cmocka() {
    awk '
        { print }
        /^\[ RUN +\]/ { running = 1; next }
        running && /^\[ +(OK|FAILED|SKIPPED) +\]/ {
            count[$2]++; running = 0
            if ($2 == "FAILED") print "FAILED " $NF
        }
        END { printf "%d passed, %d failed, %d skipped\n", count["OK"], count["FAILED"], count["SKIPPED"] }
    '
}

summed_up() {
    "$@" 2>&1 | sum_up_cmocka
}

# Like `counted`, for a C program.
counted_program() {
    counted summed_up "$@"
}

# Tests of a remote place mostly wait, so a program's are shared out among several copies of it.
counted_shares() { # COUNT PROGRAM PROFILE
    local share status=0 copies=()
    for share in $(seq "$1"); do
        CELLKEEP_TEST_QUICK=1 log=$log.$share counted_program "${@:2}" "--share=$share/$1" &
        copies+=($!)
    done
    for share in "${copies[@]}"; do wait "$share" || status=1; done
    return $status
}

# cmocka FOLDER [MESON TEST OPTION...]. Meson counts programs; this counts the tests in them.
cmocka() {
    local status=0 folder=$state/$1
    # Much of the time goes in waiting for deadlines, so there is room for more than one a processor.
    meson test -C "$folder" --no-rebuild --print-errorlogs --num-processes $(($(nproc) * 2)) \
        "${@:2}" || status=$?
    counted sum_up_cmocka <"$folder/meson-logs/testlog.txt" >/dev/null
    awk -v part="$part" '
        /^test: / { name = $0; shown = 0 }
        /^result: / { failed = $0 !~ /exit status 0$/; if (failed) print part, name, $0 }
        /^-+ stderr -+$/ { shown = failed ? 30 : 0; next }
        /^=+$/ { shown = 0 }
        shown && shown--
    ' "$folder/meson-logs/testlog.txt" >>"$failures"
    return $status
}

# Ends a run with what failed, and a line like "3 passed, 1 failed".
report_counts() {
    cat "$failures"

    # A part that broke without naming a test, in its build for instance, counts as one failure.
    for part in "${failed_parts[@]}"; do
        grep -qE "^$part [0-9]+ [1-9]" "$tally" || echo "$part 0 1 0" >>"$tally"
    done
    awk '{ passed += $2; failed += $3; skipped += $4 }
        END { printf "%d passed, %d failed%s\n", passed, failed, skipped ? ", " skipped " skipped" : "" }
    ' "$tally"
    [ ${#failed_parts[@]} = 0 ]
}
