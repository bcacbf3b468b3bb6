library_sources += files(
  'api.c',
  'check.c',
  'cluster.c',
  'exec.c',
  'isolation.c',
  'kubectl.c',
  'kubernetes.c',
  'manifest.c',
  'pod.c',
  'policies.c',
  'status.c',
  'websocket.c',
)
