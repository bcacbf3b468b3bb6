library_sources += files(
  'environment.c',
  'interpreters.c',
  'kernel_sockets.c',
  'kinds.c',
  'listening.c',
  'network.c',
  'place.c',
  'processes.c',
)
library_sources += files('forked/forked.c', 'forked/isolated.c', 'forked/isolation_plan.c', 'host/host.c')

subdir('container/common')
subdir('container/docker')
subdir('container/kubernetes')
subdir('sandbox')
