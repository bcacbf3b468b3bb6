# shellcheck shell=bash
# The part "deploy" of tools/test: the server's image, under Compose and on the test cluster.

# Where no registry has Debian 13, it is made from this machine's apt sources.
need_server_base() {
    base=debian:13-slim
    docker image inspect $base >/dev/null 2>&1 || timeout 120 docker pull --quiet $base >/dev/null 2>&1 ||
        base=cellkeep-test-debian13
    ! docker image inspect $base >/dev/null 2>&1 || return 0
    need_packages mmdebstrap
    debian_sources | sed "s/ $(. /etc/os-release && echo "$VERSION_CODENAME")/ trixie/" |
        as_root mmdebstrap --quiet --variant=apt trixie - - | docker import - $base
}

test_deploy() {
    local base bed=$PWD/tests/beds/cluster pytest=("$venv/bin/python" -m pytest) status=0
    need_packages docker-compose
    need_server_base
    say "building the server's image"
    docker build --quiet --network host --build-arg "BASE=$base" --file images/server.Dockerfile \
        --tag cellkeep-test-server .
    export CELLKEEP_TEST_SERVER_IMAGE=cellkeep-test-server
    counted "${pytest[@]}" tests/deploy/test_compose.py || status=1
    NODES=1 CLUSTER_IMAGES=$CELLKEEP_TEST_SERVER_IMAGE \
        counted "$bed" run "${pytest[@]}" tests/deploy/test_manifests.py || status=1
    return $status
}
