if host_machine.cpu_family() == 'x86_64'
  thread_sources = files('held_locks.c', 'threads.c')
else
  thread_sources = files('threads_unproved.c')
endif

# It takes libc's functions from the Python that loads it, all at once, and so has no sanitizers.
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
  c_args: ['-fno-sanitize=all', '-fno-stack-protector', '-U_FORTIFY_SOURCE'],
  link_args: ['-nostdlib', '-s', '-fno-sanitize=all', '-Wl,-z,now', '-Wl,-z,noexecstack'],
  override_options: ['b_sanitize=none', 'b_coverage=false'],
)
