# shellcheck shell=bash
# The part "kubernetes" of tools/test: all that needs the cluster of tests/beds/cluster.

test_kubernetes() {
    local bed=$PWD/tests/beds/cluster programs=$state/c/tests variables status=0
    local pytest=("$venv/bin/python" -m pytest tests/kubernetes)
    if ! "$bed" usable; then
        [ "${CI-}" != true ] || return 1
        say "the tests of Kubernetes are skipped"
        echo "$part 0 0 1" >>"$tally"
        return
    fi
    build_strict c
    # shellcheck disable=SC2064 # the variable is gone by then
    trap "$(printf %q "$bed") down" EXIT
    variables=$("$bed" up)
    eval "$variables"

    if is_quick; then
        counted "${pytest[@]}" --numprocesses 5 -m "not slow and not cuts"
        return
    fi
    counted "${pytest[@]}" --numprocesses 5 -m "not cuts" || status=1
    counted "${pytest[@]}" -m cuts || status=1
    # Its cases are timed, so nothing runs beside them.
    CELLKEEP_TEST_REMOTE_FLAGS="--kubernetes --image $CELLKEEP_TEST_IMAGE" \
        counted "$venv/bin/python" -m pytest tests/black_box/test_cases.py --numprocesses 2 || status=1
    local contract=$programs/executors/contract
    counted_shares 4 "$contract" kubernetes-bundled || status=1
    counted_shares 4 "$contract" kubernetes-command || status=1
    # The stock kernel takes the library along the same paths as the bundled one.
    CELLKEEP_TEST_QUICK=1 counted_program "$contract" kubernetes-ipykernel --share=1/6 || status=1
    counted_shares 2 "$programs/executors/pool" kubernetes-bundled || status=1
    counted_program "$programs/executors/checkpoints" kubernetes-bundled '*fork*' || status=1
    counted_shares 2 "$programs/executors/tools" kubernetes-bundled || status=1
    CELLKEEP_SOAK_BLOCKS=1 counted_program "$programs/soak/soak" kubernetes-bundled || status=1
    return $status
}
