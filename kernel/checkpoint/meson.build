if host_machine.cpu_family() == 'x86_64'
  processor_sources = files('dozing.c', 'held_locks.c', 'threads.c')
  # The address is LOADER_START.
  image_loader = executable(
    'image_loader.bin',
    'image_loader.c',
    include_directories: includes,
    c_args: [unlinked_c_args, '-fPIC', '-ffreestanding', '-fcf-protection=none'],
    link_args: [unlinked_link_args, '-static', '-no-pie', '-Wl,-Ttext-segment=0x1e000000000'],
    override_options: ['b_sanitize=none', 'b_coverage=false', 'b_lto=false'],
    pie: false,
  )
else
  image_loader = []
  processor_sources = files('threads_unproved.c')
endif

checkpoint_library = shared_module(
  'checkpoint',
  'entering.c',
  'executing.c',
  'image_entry.c',
  'order_socket.c',
  'pause.c',
  'seal.c',
  'system.c',
  processor_sources,
  name_prefix: '',
  include_directories: includes,
  gnu_symbol_visibility: 'hidden',
  c_args: unlinked_c_args,
  link_args: unlinked_link_args,
  override_options: ['b_sanitize=none', 'b_coverage=false'],
)
