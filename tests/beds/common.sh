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

# Unpacks packages of a suite without installing them. The machine's own lists stay as they are.
fetch() ( # FOLDER SUITE PACKAGE...
    local folder=$1 suite=$2 package
    shift 2
    [ ! -e "$folder/complete" ] || return 0
    say "fetching $* of $suite"
    rm -rf "$folder"
    mkdir -p "$folder"/apt/{lists/partial,parts}
    cd "$folder/apt"
    # shellcheck disable=SC2016 # apt expands it
    local mirror=(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages')
    [ -n "$("${mirror[@]}")" ] || apt-get update -qq
    echo "deb $("${mirror[@]}" | sed -n 1p) $suite main" >sources.list
    local apt=(apt-get -qq -o "Dir::Etc::sourcelist=$PWD/sources.list" -o "Dir::Cache=$PWD"
        -o "Dir::Etc::sourceparts=$PWD/parts" -o "Dir::State::lists=$PWD/lists"
        -o APT::Sandbox::User=root -o Acquire::Languages=none)
    "${apt[@]}" update
    "${apt[@]}" download "$@"
    for package in *.deb; do dpkg -x "$package" "$folder"; done
    rm -rf "$folder/apt"
    touch "$folder/complete"
)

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

import_marker() { # ENGINE'S COMMAND...
    local changes=() entry
    while read -r entry; do
        changes+=(--change "ENV $entry")
    done < <(docker image inspect --format '{{join .Config.Env "\n"}}' $image | grep .)
    tar -C "$bed" -c pid | "$@" import "${changes[@]}" - $image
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

join_cgroup() {
    local hierarchy setting
    for hierarchy in /sys/fs/cgroup/*/; do
        mkdir -p "$hierarchy$1"
        for setting in cpuset.cpus cpuset.mems; do
            [ ! -e "$hierarchy$1/$setting" ] ||
                cat "$hierarchy$1/../$setting" >"$hierarchy$1/$setting"
        done
        echo $$ >"$hierarchy$1/cgroup.procs"
    done
}

# Mounted anew in a cgroup namespace, the hierarchies have this process's group as their root.
mount_own_cgroups() {
    local hierarchies hierarchy
    hierarchies=$(ls /sys/fs/cgroup)
    umount -R /sys/fs/cgroup
    mount -t tmpfs tmpfs /sys/fs/cgroup
    for hierarchy in $hierarchies; do
        mkdir "/sys/fs/cgroup/$hierarchy"
        case $hierarchy in
        unified) mount -t cgroup2 cgroup2 "/sys/fs/cgroup/$hierarchy" ;;
        systemd) mount -t cgroup -o none,name=systemd cgroup "/sys/fs/cgroup/$hierarchy" ;;
        *) mount -t cgroup -o "$hierarchy" cgroup "/sys/fs/cgroup/$hierarchy" ;;
        esac
    done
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
