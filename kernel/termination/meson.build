# It is kept small, since a stock kernel gets it as text.
termination_library = shared_module(
  'termination',
  'opens.c',
  'termination.c',
  name_prefix: '',
  gnu_symbol_visibility: 'hidden',
  c_args: unlinked_c_args,
  link_args: [unlinked_link_args, '-Wl,-z,noseparate-code'],
  override_options: ['b_sanitize=none', 'b_coverage=false'],
)
