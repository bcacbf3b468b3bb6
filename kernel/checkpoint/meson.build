if host_machine.cpu_family() == 'x86_64'
  thread_sources = files('held_locks.c', 'threads.c')
else
  thread_sources = files('threads_unproved.c')
endif

checkpoint_library = shared_module(
  'checkpoint',
  'order_socket.c',
  'pause.c',
  'seal.c',
  'system.c',
  thread_sources,
  name_prefix: '',
  include_directories: includes,
  gnu_symbol_visibility: 'hidden',
  c_args: unlinked_c_args,
  link_args: unlinked_link_args,
  override_options: ['b_sanitize=none', 'b_coverage=false'],
)
