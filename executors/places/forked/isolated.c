/* The place of an isolated fork: namespaces below its source's, which a program on the host makes
 * (stream/isolation_messages.h). It opens before there is a kernel, since that has to enter it. */
#include "executors/places/forked/isolated.h"

#include "executors/model/options.h"
#include "executors/places/forked/isolation_plan.h"
#include "stream/isolation_messages.h"
#include "support/files.h"
#include "support/json.h"
#include "support/remove.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>

struct isolated {
    /* The socket to the maker, until it has reported. */
    int maker;
    bool has_opened;
    /* The pid of its supervisor, as the source's kernel sees it. */
    int pid_in_source;
    bool has_share_of_processes;
    bool is_closing;
    struct task clearing;
};

static cellkeep_status isolated_open(struct place *place, cellkeep_error **error)
{
    struct isolated *isolated = place->state;
    if (isolated->has_opened)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "the place that this forked session ran in has ended; stop and start it");
    isolated->has_opened = true;
    return loop_watch(place->link.loop, isolated->maker, EPOLLIN) ? CELLKEEP_OK
                                                                  : fail_memory(error);
}

static void dismiss_maker(struct place *place)
{
    struct isolated *isolated = place->state;
    if (isolated->maker >= 0)
        loop_watch(place->link.loop, isolated->maker, 0);
    close_descriptor(&isolated->maker);
}

static cellkeep_status explain_failure(const struct isolation_report *report,
                                       cellkeep_error **error)
{
    size_t size;
    AUTO_FREE char *path =
        text_valid_copy(report->path, strnlen(report->path, sizeof report->path), &size);
    if (!path)
        return fail_memory(error);
    errno = report->error_number;
    if (errno == EMFILE || errno == ENFILE)
        return fail_errno(error, CELLKEEP_UNAVAILABLE,
                          "cannot isolate the fork, for lack of descriptors (see ulimit -n)");
    switch (report->step) {
    case ISOLATION_FILES:
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot copy %s for the fork", path);
    case ISOLATION_NAMESPACES:
        if (errno == ENOSPC || errno == EUSERS)
            return fail(error, CELLKEEP_UNAVAILABLE,
                        "cannot isolate the fork, since no more namespaces are allowed: stop some "
                        "forks, or raise user.max_%s_namespaces with sysctl. Forks of forks go "
                        "about 30 deep",
                        path);
        return fail_errno(error, CELLKEEP_UNSUPPORTED,
                          "cannot isolate the fork, since user namespaces are refused here; a "
                          "session with --docker needs none");
    case ISOLATION_MOUNTS:
        return fail_errno(error, CELLKEEP_UNSUPPORTED,
                          "cannot isolate the fork, which takes Linux 5.12 and the right to mount "
                          "in its namespaces: %s",
                          path);
    default:
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start the fork's processes");
    }
}

/* As recv. Linux says who sent it, and a descriptor may come too. */
static ssize_t receive_report(int maker, struct isolation_report *report, struct ucred *sender,
                              int *work_dir)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof *sender) + CMSG_SPACE(sizeof *work_dir)];
    } control;
    struct msghdr message = {.msg_iov = &(struct iovec){report, sizeof *report},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(maker, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    for (struct cmsghdr *each = size > 0 ? CMSG_FIRSTHDR(&message) : NULL; each;
         each = CMSG_NXTHDR(&message, each))
        if (each->cmsg_type == SCM_RIGHTS)
            memcpy(work_dir, CMSG_DATA(each), sizeof *work_dir);
        else
            memcpy(sender, CMSG_DATA(each), sizeof *sender);
    if (size > 0 && message.msg_flags & MSG_CTRUNC)
        *report = (struct isolation_report){ISOLATION_FILES, EMFILE};
    return size;
}

/* The last of its pids is 1, and the one before is the source's name for it. 0 with errno. */
static int find_pid_in_source(pid_t pid)
{
    AUTO_FREE char *path = text_format("/proc/%d/status", (int)pid);
    AUTO_BUFFER status = BUFFER(MIB);
    char *at = path && file_read(path, &status) ? strstr(buffer_text(&status), "\nNSpid:") : NULL;
    int before = 0, last = 0;
    for (at = at ? at + strlen("\nNSpid:") : NULL; at && *at == '\t';) {
        before = last;
        last = (int)strtol(at, &at, 10);
    }
    return before;
}

static cellkeep_status take_up(struct place *place, pid_t pid, cellkeep_error **error)
{
    struct isolated *isolated = place->state;
    struct host_supervisor *outside = place->link.host_supervisor;
    outside->enclosed = pid;
    if (!(isolated->pid_in_source = find_pid_in_source(pid)))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot find the fork's supervisor");
    if (outside->work_dir >= 0) {
        char *held = text_format("/proc/%d/fd/%d", (int)getpid(), outside->work_dir);
        if (!held)
            return fail_memory(error);
        free(place->link.outer[WORK_FOLDER]);
        place->link.outer[WORK_FOLDER] = held;
    }
    if ((isolated->has_share_of_processes = outside->parent))
        limits_count_isolated_fork(place->limits, 1);
    stream_open(&place->link.stream, outside->lifeline);
    return stream_is_open(&place->link.stream) ? CELLKEEP_OK : fail_memory(error);
}

static cellkeep_status isolated_advance(struct place *place, cellkeep_error **error)
{
    struct isolated *isolated = place->state;
    struct isolation_report report;
    struct ucred sender = {0};
    ssize_t size =
        receive_report(isolated->maker, &report, &sender, &place->link.host_supervisor->work_dir);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return CELLKEEP_OK;
    dismiss_maker(place);
    if (size != sizeof report)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "the making of the fork's namespaces was cut short");
    return report.step == ISOLATION_DONE ? take_up(place, sender.pid, error)
                                         : explain_failure(&report, error);
}

/* The folder itself must stay: removing it would take away what a fork has mounted on it. */
static void empty_folder(const char *private_folder, const char *name)
{
    AUTO_FREE char *folder = text_format("%s/%s", private_folder, name);
    DIR *listing = folder ? opendir(folder) : NULL;
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        AUTO_FREE char *path = text_format("%s/%s", folder, entry->d_name);
        if (path && !text_among(entry->d_name, ". .."))
            remove_tree(path);
    }
    if (listing)
        closedir(listing);
}

static void clear_files(void *private_folder)
{
    empty_folder(private_folder, "work");
    empty_folder(private_folder, "upper");
}

/* Its own isolated forks keep its namespaces and its private folder, but need none of its files. */
static bool isolated_abort(struct place *place)
{
    struct isolated *isolated = place->state;
    if (!isolated)
        return true;
    dismiss_maker(place);
    const struct host_supervisor *outside = place->link.host_supervisor;
    if (!isolated->is_closing && outside && outside->children &&
        outside->users == outside->children + 1)
        task_start(&isolated->clearing, place->link.loop, clear_files, outside->folder);
    isolated->is_closing = true;
    if (!task_has_ended(&isolated->clearing))
        return false;
    if (isolated->has_share_of_processes)
        limits_count_isolated_fork(place->limits, -1);
    free(TAKE(place->state));
    return true;
}

static pid_t isolated_find_supervisor(const struct place *place)
{
    return place->link.host_supervisor->enclosed;
}

/* Once it has closed, the place is of the kind that its options ask for again. */
static const struct place_kind isolated_place = {
    .delay = "the fork's namespaces were not made",
    .open = isolated_open,
    .advance = isolated_advance,
    .abort = isolated_abort,
    .find_supervisor = isolated_find_supervisor,
};

static cellkeep_status fail_to_prepare(cellkeep_error **error)
{
    return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot prepare the fork's namespaces");
}

/* The ends of the maker's descriptors that are its own. */
struct makers_ends {
    int stream, nothing, plan, report;
};

static void close_ends(struct makers_ends *ends)
{
    close_descriptor(&ends->stream);
    close_descriptor(&ends->nothing);
    close_descriptor(&ends->plan);
    close_descriptor(&ends->report);
}

static bool open_pair(int type, int *ours, int *theirs)
{
    int ends[2];
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    *ours = ends[0];
    *theirs = ends[1];
    return true;
}

/* A fork gets its supervisor on the host here. One that is started again has had it. */
static cellkeep_status enclose(struct place *place, const struct place *source,
                               const struct makers_ends *ends, cellkeep_error **error)
{
    struct enclosure enclosure = {
        {"/proc/self/exe", "isolate"},
        {ends->stream, ends->stream, ends->nothing, ends->plan, ends->report}};
    if (!source)
        return host_supervisor_enclose(place->link.host_supervisor, NULL, &enclosure, error);
    struct host_supervisor *outside =
        host_supervisor_new_enclosing(&enclosure, source->link.host_supervisor, error);
    TRY(outside ? place_furnish(place, outside, error) : CELLKEEP_UNAVAILABLE);
    return link_name_folders(&place->link, place_folder(source, WORK_FOLDER),
                             place_folder(source, RUN_FOLDER), error);
}

static cellkeep_status start_maker(struct place *place, const struct place *source,
                                   cellkeep_error **error)
{
    struct isolated *isolated = place->state;
    CLEANUP(close_ends) struct makers_ends ends = {-1, -1, -1, -1};
    AUTO_CLOSE int stream = -1;
    if ((ends.plan = memfd_create("cellkeep-fork", MFD_CLOEXEC)) < 0 ||
        (ends.nothing = open("/dev/null", O_WRONLY | O_CLOEXEC)) < 0 ||
        !open_pair(SOCK_STREAM, &stream, &ends.stream) ||
        !open_pair(SOCK_SEQPACKET, &isolated->maker, &ends.report) ||
        setsockopt(isolated->maker, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0)
        return fail_to_prepare(error);
    TRY(enclose(place, source, &ends, error));
    /* Its namespaces last as long as the stream, and so outlive this place if a fork does. */
    close_descriptor(&place->link.host_supervisor->lifeline);
    place->link.host_supervisor->lifeline = take_descriptor(&stream);
    return isolation_plan_write(ends.plan, place, source) &&
                   send(isolated->maker, "", 1, MSG_NOSIGNAL) == 1
               ? CELLKEEP_OK
               : fail_to_prepare(error);
}

static cellkeep_status make_state(struct place *place, cellkeep_error **error)
{
    struct isolated *isolated = place->state = malloc(sizeof *isolated);
    if (!isolated)
        return fail_memory(error);
    *isolated = (struct isolated){.maker = -1};
    place->shares_pids = true;
    return CELLKEEP_OK;
}

static cellkeep_status open_again_on_host(struct place *place, cellkeep_error **error)
{
    if (place->state)
        dismiss_maker(place);
    free(TAKE(place->state));
    TRY(make_state(place, error));
    const char *path = options_isolated_at(place->link.options);
    AUTO_FREE char *wished = place_wished_work_dir(place);
    TRY(link_name_folders(&place->link,
                          *path    ? path
                          : wished ? wished
                                   : place->link.outer[WORK_FOLDER],
                          place->link.outer[RUN_FOLDER], error));
    place->is_initialised = false;
    TRY(start_maker(place, NULL, error));
    return isolated_open(place, error);
}

const struct place_kind isolated_host_place = {
    .traits = {.shares_folders = true,
               .started_thing = "supervisor",
               .has_our_programs = true,
               .is_bare_host = true,
               .is_offline = true,
               .lifeline = "supervisor"},
    .delay = "its namespaces were not made",
    .open = open_again_on_host,
    .advance = isolated_advance,
    .abort = isolated_abort,
    .find_supervisor = isolated_find_supervisor,
};

bool place_can_nest(const struct place *source)
{
    return source->link.traits.has_our_programs && source->link.traits.shares_folders;
}

cellkeep_status place_open_isolated(struct place *place, const struct place *source,
                                    cellkeep_error **error)
{
    TRY(make_state(place, error));
    place->kind = &isolated_place;
    place->phase = PLACE_DOWN;
    place->is_initialised = true;
    struct place_traits *traits = &place->link.traits;
    *traits = source->link.traits;
    traits->started_thing = "forked session's supervisor";
    traits->is_offline |= options_isolated_at(place->link.options) != NULL;
    workspace_part_from_source(place->workspace);
    if (!(place->env = json_deep_copy(source->env)))
        return fail_memory(error);
    TRY(start_maker(place, source, error));
    place_open(place);
    return CELLKEEP_OK;
}

bool place_describe_enclosure(const struct place *place, json_t *order)
{
    const struct isolated *isolated = place->state;
    json_t *enclosure = json_pack("{si sb so}", "pid", isolated->pid_in_source, "keeps_host",
                                  !place->link.traits.is_offline, "filter",
                                  json_sprintf("%s/" FILTER_FILE, place_folder(place, RUN_FOLDER)));
    return json_object_set_new(order, "enclosure", enclosure) == 0;
}
