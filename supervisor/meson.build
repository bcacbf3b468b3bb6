# Static, so that it runs in any image; and so without sanitizers.
supervisor = executable(
  'cellkeep-supervisor',
  'container_removal.c',
  'jobs.c',
  'main.c',
  'memory.c',
  'processes.c',
  'stream.c',
  '../support/remove.c',
  include_directories: includes,
  c_args: ['-fno-sanitize=all', '-ffunction-sections'],
  link_args: ['-static', '-s', '-fno-sanitize=all', '-Wl,--gc-sections'],
  override_options: ['b_sanitize=none', 'b_coverage=false'],
)
