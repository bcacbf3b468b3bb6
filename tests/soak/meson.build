program = executable(
  'soak',
  'blocks.c',
  'drive.c',
  'faults.c',
  'files.c',
  'holdings.c',
  'jumps.c',
  'model.c',
  'saving.c',
  'test_soak.c',
  c_args: '-DHOLDINGS_SOURCE="@0@"'.format(meson.current_source_dir() / 'holdings.py'),
  dependencies: harness,
)
foreach profile : docker + host
  test(
    'soak ' + profile,
    program,
    args: profile,
    env: {'GLIBC_TUNABLES': 'glibc.malloc.tcache_count=0'},
    suite: 'soak',
    timeout: 0,
  )
endforeach
