# Both ends of the stream run these.
common_sources = files(
  'common/changes.c',
  'common/deletions.c',
  'common/draft.c',
  'common/entry.c',
  'common/noted_path.c',
  'common/packet.c',
  'common/pump.c',
  'common/relay.c',
  'common/sharing.c',
  'common/tree.c',
)
library_sources += common_sources

subdir('rules')
subdir('undo')

# Static, so that it runs in any image; and so without sanitizers.
supervisor = executable(
  'cellkeep-supervisor',
  'confinement.c',
  'container_removal.c',
  'jobs.c',
  'keeper_link.c',
  'late_output.c',
  'lease.c',
  'listeners.c',
  'main.c',
  'memory.c',
  'one_program.c',
  'processes.c',
  'requests.c',
  'shared_memory.c',
  'sockets.c',
  'stream.c',
  'transfer.c',
  protector_sources,
  undo_sources,
  'watch.c',
  'workspace.c',
  common_sources,
  plain_support_sources,
  include_directories: includes,
  c_args: ['-fno-sanitize=all', '-ffunction-sections'],
  link_args: ['-static', '-s', '-fno-sanitize=all', '-Wl,--gc-sections'],
  override_options: ['b_sanitize=none', 'b_coverage=false'],
)
