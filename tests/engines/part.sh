# shellcheck shell=bash disable=SC2154
# The part "engines" of tools/test, which sources this: Docker engines over TLS and ssh.

# cmocka_on_engine PROGRAM PROFILE [ARGUMENT...]
cmocka_on_engine() {
    local status=0 output=$state/engine-$2.log
    "$enter" "$state/c/tests/$1" "${@:2}" >"$output" 2>&1 || status=$?
    [ $status = 0 ] || { cat "$output" && echo "engines: $* failed" >>"$failures"; }
    awk -v part="$part" '
        /^\[ RUN +\]/ { running = 1; next }
        running && /^\[ +(OK|FAILED|SKIPPED) +\]/ { count[$2]++; running = 0 }
        END { print part, count["OK"] + 0, count["FAILED"] + 0, count["SKIPPED"] + 0 }
    ' "$output" >>"$tally"
    return $status
}

check_on_engine() { # DOCKER_HOST PROFILE
    local check=../shared/contract/check
    [ ! -e "$check" ] || counted "$enter" env DOCKER_HOST="$1" DOCKER_TLS_VERIFY=1 \
        "$venv/bin/python" "$check" "$state/c/cellkeep" "$2" -- --docker --image cellkeep-test
}

# test_engine VERSION WAY DOCKER_HOST. Most of a contract's time is waiting, so two run at once.
test_engine() {
    local status=0 enter beside
    say "engines: Docker $1"
    enter=$(ENGINE_VERSION=$1 tests/beds/engine up) || return 1
    counted "$enter" "$venv/bin/python" -m pytest tests/engines || status=1
    ! is_quick || return $status
    cmocka_on_engine executors/contract "$2-command" &
    beside=$!
    cmocka_on_engine executors/contract "$2-bundled" || status=1
    wait $beside || status=1
    check_on_engine "$3" bundled || status=1
    CELLKEEP_SOAK_BLOCKS=100 cmocka_on_engine soak/soak "$2-bundled" || status=1
    return $status
}

test_engines() {
    local status=0 lack
    if ! lack=$(tests/beds/engine usable); then
        say "$lack: its tests are skipped"
        [ "${CI-}" != true ]
        return
    fi
    build_strict c
    need_test_requirements
    trap 'tests/beds/engine down' EXIT
    # The other parts have tested the machine's own engine, which is mostly the older.
    test_engine 28 tls tcp://10.249.0.2:2376 || status=1
    is_quick || test_engine 20 ssh ssh://remote || status=1
    return $status
}
