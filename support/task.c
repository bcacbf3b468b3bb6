#include "support/task.h"

#include "support/thread.h"

static void *run(void *data)
{
    struct task *task = data;
    task->work(task->data);
    task->has_returned = true;
    loop_ring(task->loop);
    return NULL;
}

bool task_try_start(struct task *task, struct loop *loop, void (*work)(void *data), void *data)
{
    *task = (struct task){.work = work, .data = data, .loop = loop};
    task->is_running = thread_start(&task->thread, run, task);
    return task->is_running;
}

void task_start(struct task *task, struct loop *loop, void (*work)(void *data), void *data)
{
    if (!task_try_start(task, loop, work, data))
        run(task);
}

bool task_has_ended(struct task *task)
{
    if (task->is_running && task->has_returned) {
        pthread_join(task->thread, NULL);
        task->is_running = false;
    }
    return !task->is_running;
}
