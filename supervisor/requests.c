#include "supervisor/requests.h"

#include "supervisor/container_removal.h"
#include "supervisor/jobs.h"
#include "supervisor/late_output.h"
#include "supervisor/lease.h"
#include "supervisor/listeners.h"
#include "supervisor/memory.h"
#include "supervisor/sockets.h"
#include "supervisor/spared_folder.h"
#include "supervisor/stream.h"
#include "supervisor/workspace.h"

static struct mark mark, baseline;
static bool keeps_folders;

void requests_open(void)
{
    memory_watch();
    mark = mark_now();
    AUTO_BUFFER pid = BUFFER(NUMBER_SIZE);
    packet_add_number(&pid, (uint32_t)getpid());
    stream_report((struct packet){REPORT_HELLO, 0, PROTOCOL_VERSION, (uint32_t)pid.size, pid.data});
}

static void acknowledge(void)
{
    jobs_reap();
    mark = mark_now();
    stream_report((struct packet){REPORT_ACK, 0, memory_new_kills()});
}

static void signal_processes(const struct packet *request)
{
    struct runner_processes runner = jobs_processes(request->channel);
    runner.others = request->payload;
    runner.other_count = request->size / NUMBER_SIZE;
    if (request->type == REQUEST_KILL)
        processes_kill_runner(&runner);
    else if (request->type == REQUEST_INTERRUPT)
        processes_interrupt(&runner, mark_within(mark, request->value));
    else if (request->type == REQUEST_SWEEP)
        processes_sweep(&runner, mark_within(mark, request->value));
    else
        processes_sweep(&runner, baseline);
}

void requests_serve(const struct packet *request)
{
    switch (request->type) {
    case REQUEST_SPAWN:
        jobs_spawn(request);
        break;
    case REQUEST_SETTLE:
        jobs_settle(request->channel);
        break;
    case REQUEST_MARK:
        acknowledge();
        break;
    case REQUEST_INTERRUPT:
    case REQUEST_KILL:
        signal_processes(request);
        break;
    case REQUEST_SWEEP:
    case REQUEST_RESET:
        signal_processes(request);
        acknowledge();
        break;
    case REQUEST_BASELINE:
        baseline = mark_now();
        jobs_mute_ended();
        break;
    case REQUEST_END:
        processes_kill_all(true);
        acknowledge();
        break;
    case REQUEST_CONNECT:
    case REQUEST_ACCEPT:
        sockets_connect(request);
        break;
    case REQUEST_LISTEN:
        listeners_open(request);
        break;
    case REQUEST_STOP_LISTENING:
        listeners_close(request);
        break;
    case REQUEST_HEARTBEAT:
        lease_set(request->value);
        stream_report((struct packet){REPORT_HEARTBEAT});
        break;
    case REQUEST_REMOVE_CONTAINER:
        container_removal_set(request);
        break;
    case REQUEST_SPARE_FOLDER:
        if (packet_next_text(request, NULL))
            spared_folder_protect(request->payload);
        break;
    case REQUEST_KEEP_FOLDERS:
        keeps_folders = true;
        break;
    default:
        if (request->channel == FILES_CHANNEL)
            workspace_serve(request);
        else if (request->channel == LATE_OUTPUT_CHANNEL)
            late_output_add_credit(request->value);
        else if (!jobs_take_credit(request))
            sockets_take(request);
    }
}

bool requests_keep_folders(void)
{
    return keeps_folders;
}
