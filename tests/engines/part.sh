# shellcheck shell=bash disable=SC2154
# The part "engines" of tools/test, which sources this: Docker over TLS and ssh, and Podman.

check_on_engine() { # DOCKER_HOST
    counted "$enter" env DOCKER_HOST="$1" DOCKER_TLS_VERIFY=1 \
        CELLKEEP_TEST_REMOTE_FLAGS="--docker --image cellkeep-test" \
        "$venv/bin/python" -m pytest tests/black_box/test_cases.py --numprocesses 2
}

# test_engine VERSION WAY DOCKER_HOST. Most of a contract's time is waiting, so two run at once.
test_engine() {
    local status=0 enter beside
    say "engines: Docker $1"
    enter=$(ENGINE_VERSION=$1 tests/beds/engine up) || return 1
    counted "$enter" "$venv/bin/python" -m pytest tests/engines/test_remote.py || status=1
    ! is_quick || return $status
    local programs=$state/c/tests
    log=$log.command counted_program "$enter" "$programs/executors/contract" "$2-command" &
    beside=$!
    counted_program "$enter" "$programs/executors/contract" "$2-bundled" || status=1
    wait $beside || status=1
    counted_program "$enter" "$programs/executors/tools" "$2-bundled" || status=1
    check_on_engine "$3" || status=1
    CELLKEEP_SOAK_BLOCKS=100 counted_program "$enter" "$programs/soak/soak" "$2-bundled" || status=1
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
    trap 'tests/beds/engine down' EXIT
    say "engines: Podman"
    counted tests/beds/podman run "$venv/bin/python" -m pytest tests/engines/test_podman.py || status=1
    # The other parts have tested the machine's own engine, which is mostly the older.
    test_engine 28 tls tcp://10.249.0.2:2376 || status=1
    is_quick || test_engine 20 ssh ssh://remote || status=1
    return $status
}
