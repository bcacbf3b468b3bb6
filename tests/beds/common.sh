# shellcheck shell=bash disable=SC2154
# What the test beds share. They set $self, $bed (the folder of a running one) and $cgroup first.
root=${self%/tests/beds/*}
image=cellkeep-test
unpacked=$root/.dev/beds

await() { # SECONDS CMD...
    local end=$((SECONDS + $1))
    shift
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < end)) || { echo "timed out: $*" && tail -n 5 "$bed"/log/* && return 1; } >&2
        sleep 0.1
    done
}

# Prints what this machine lacks for any bed, if anything.
find_lack() {
    if [ "$(id -u)" != 0 ]; then
        echo root
    elif [ ! -d /sys/fs/cgroup/memory ]; then
        echo "cgroup v1"
    elif ! timeout 20 docker version >/dev/null 2>&1; then
        echo "a Docker engine, for its image"
    fi
}

# Importing a gigabyte would take half a minute at each start. So a bed's test image has only a
# marker in its layer, and these files are mounted over that.
unpack_image() {
    local id container
    id=$(docker image inspect --format '{{.Id}}' $image)
    [ "$(cat "$unpacked/image-id" 2>/dev/null)" != "$id" ] || return 0
    rm -rf "$unpacked"/image*
    mkdir -p "$unpacked/image"
    container=$(docker create $image true)
    docker export "$container" | tar -C "$unpacked/image" -x || id=
    docker rm "$container" >/dev/null
    docker image inspect --format '{{json .Config.Env}}' $image >"$unpacked/image-env"
    [ -n "$id" ] && echo "$id" >"$unpacked/image-id"
}

script() { # PATH COMMAND
    printf '#!/bin/sh\nexec %s "$@"\n' "$2" >"$bed/$1"
    chmod +x "$bed/$1"
}

# Runs this script's FUNCTION in new namespaces, and sets $first to its pid. One PID namespace holds
# it all, so ending that process ends everything.
isolate() { # FUNCTION
    setsid unshare --pid --fork --kill-child --mount-proc --net --uts --ipc "$self" "$1" \
        </dev/null >"$bed/log/$1" 2>&1 &
    await 5 grep -q . "/proc/$!/task/$!/children"
    read -r first _ <"/proc/$!/task/$!/children" || true
    echo "$first $(cut -d ' ' -f 22 "/proc/$first/stat")" >"$bed/pid"
}

down() {
    local pid started hierarchy
    if [ -f "$bed/pid" ]; then
        read -r pid started <"$bed/pid"
        if [ "$(cut -d ' ' -f 22 "/proc/$pid/stat" 2>/dev/null)" = "$started" ]; then
            kill -KILL "$pid"
            # A frozen process does not die.
            [ ! -d "/sys/fs/cgroup/freezer/$cgroup" ] || find "/sys/fs/cgroup/freezer/$cgroup" \
                -name freezer.state -exec sh -c 'echo THAWED >"$1"' - {} \; || true
            await 30 test ! -e "/proc/$pid"
        fi
    fi
    for hierarchy in /sys/fs/cgroup/*/"$cgroup"; do
        [ ! -d "$hierarchy" ] || find "$hierarchy" -depth -type d -exec rmdir {} +
    done
    rm -rf --one-file-system "$bed"
}
