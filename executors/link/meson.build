library_sources += files(
  'carrier.c',
  'host_supervisor.c',
  'inlet.c',
  'job.c',
  'link.c',
  'listener.c',
  'remote.c',
  'stream.c',
  'supervisor_program.c',
  'tunnels.c',
)
