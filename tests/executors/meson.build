# Each program's sources, the profiles that it runs over, and its suite. The longest come first.
programs = {
  'contract': [
    files(
      'contract/deadlines.c',
      'contract/lifecycle.c',
      'contract/outcomes.c',
      'contract/output.c',
      'contract/shell.c',
      'contract/trust.c',
    ),
    docker + host + unshared + 'ipykernel6',
    'executors',
  ],
  'checkpoints': [files('test_checkpoints.c'), ['docker-bundled', 'bundled'], 'executors'],
  'cancel': [files('test_cancel.c'), docker + host + unshared, 'threads'],
  'pool': [files('test_pool.c'), ['docker-bundled', 'docker-command'] + host, 'threads'],
  'faults': [files('test_faults.c'), ['ipykernel7'], 'executors'],
  'starting': [files('test_starting.c'), host, 'executors'],
  'stock-setup': [files('test_stock_setup.c'), ['ipykernel7', 'ipykernel6'], 'executors'],
  'r': [files('test_r.c'), ['r', 'unshared-r'], 'executors'],
  'unshared': [files('test_unshared.c'), unshared, 'executors'],
}
foreach name, entry : programs
  program = executable(
    name,
    entry[0],
    c_args: '-DFAKE_KERNEL_PATH="@0@"'.format(meson.current_source_dir() / 'fake_kernel.py'),
    dependencies: harness,
  )
  foreach profile : entry[1]
    # These two take the library along the same paths as others do, so sanitizers leave them out.
    repeats = profile in ['ipykernel6', 'docker-ipykernel']
    test(
      f'@name@ @profile@',
      program,
      args: profile,
      suite: repeats ? 'repeats' : entry[2],
      depends: [command, unshared_command],
      # Beside other work, a container's share of the processors is too small for a deadline.
      is_parallel: not profile.startswith('docker'),
      timeout: 1800,
    )
  endforeach
endforeach
