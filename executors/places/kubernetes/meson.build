library_sources += files(
  'api.c',
  'check.c',
  'cluster.c',
  'exec.c',
  'kubectl.c',
  'kubernetes.c',
  'manifest.c',
  'pod.c',
  'status.c',
  'websocket.c',
)
