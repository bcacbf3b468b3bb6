contract_sources = files(
  'contract/deadlines.c',
  'contract/lifecycle.c',
  'contract/outcomes.c',
  'contract/output.c',
  'contract/shell.c',
  'contract/trust.c',
)

# Each program runs whole over its `first` profiles. Its `repeats` run it again; in a quick run they
# share its tests out among them, so that a further profile adds no time. The longest come first.
programs = {
  'contract': {
    'sources': contract_sources,
    'first': ['bundled', 'command'],
    'repeats': docker + sandbox + unshared + ['ipykernel7', 'ipykernel6', 'newest-bundled', 'newest-ipykernel'],
  },
  'checkpoints': {'first': ['bundled'], 'repeats': ['docker-bundled', 'sandbox-bundled', 'unshared-bundled', 'newest-bundled']},
  'cancel': {
    'first': ['bundled', 'ipykernel7', 'command'],
    'repeats': docker + unshared + ['sandbox-bundled'],
    'suite': ['threads'],
  },
  'pool': {
    'first': ['bundled', 'command'],
    'repeats': ['docker-bundled', 'docker-command', 'sandbox-bundled', 'ipykernel7'],
    'suite': ['threads'],
  },
  'link': {'first': ['unshared-bundled'], 'repeats': ['unshared-command'], 'suite': ['threads']},
  'allowed_hosts': {
    'first': ['sandbox-bundled', 'unshared-bundled'],
    'repeats': ['docker-bundled'],
    'suite': ['threads'],
  },
  'listening': {'first': ['bundled', 'unshared-bundled'], 'repeats': ['docker-bundled'], 'suite': ['threads']},
  'files': {'first': ['command', 'sandbox-command', 'unshared-command'], 'repeats': ['docker-bundled', 'unshared-bundled']},
  'beside': {'first': ['bundled', 'sandbox-bundled'], 'repeats': ['docker-bundled', 'unshared-bundled']},
  'copying': {'first': ['unshared-command', 'unshared-bundled'], 'suite': ['threads']},
  'values': {
    'first': ['bundled', 'ipykernel7', 'command'],
    'repeats': ['docker-bundled', 'unshared-bundled', 'unshared-ipykernel', 'ipykernel6', 'newest-bundled'],
  },
  'tools': {
    'first': ['bundled', 'ipykernel7', 'unshared-bundled'],
    'repeats': ['docker-bundled', 'sandbox-bundled', 'unshared-ipykernel', 'ipykernel6', 'newest-bundled', 'newest-ipykernel'],
    'suite': ['threads'],
  },
  'undo': {
    'sources': files('undoing/files.c', 'undoing/kills.c', 'undoing/open_files.c', 'undoing/random_operations.c'),
    'first': ['bundled'],
    'repeats': ['unshared-bundled', 'docker-bundled', 'sandbox-bundled', 'command', 'unshared-command', 'ipykernel7'],
  },
  'faults': {'first': ['ipykernel7']},
  'starting': {'first': host},
  'stock_setup': {'first': ['ipykernel7', 'ipykernel6'], 'repeats': ['newest-ipykernel']},
  'r': {'first': ['r'], 'repeats': ['sandbox-r', 'unshared-r']},
  'unshared': {'first': ['unshared-bundled', 'unshared-command'], 'repeats': ['unshared-ipykernel']},
}
# These take the library along the same paths as other profiles do.
same_paths = ['ipykernel6', 'sandbox-ipykernel', 'docker-ipykernel', 'newest-bundled', 'newest-ipykernel']

foreach name, entry : programs
  program = executable(
    name,
    entry.get('sources', f'test_@name@.c'),
    c_args: '-DFAKE_KERNEL_PATH="@0@"'.format(meson.current_source_dir() / 'fake_kernel.py'),
    dependencies: harness,
  )
  repeats = entry.get('repeats', [])
  share = 0
  foreach profile : entry['first'] + repeats
    arguments = [profile]
    suites = entry.get('suite', []) + (profile in repeats ? 'repeats' : 'first')
    suites += profile in same_paths ? ['same-paths'] : []
    suites += profile.startswith('newest') ? ['newest'] : []
    if profile in repeats
      share += 1
      arguments += '--share=@0@/@1@'.format(share, repeats.length())
    endif
    test(
      f'@name@ @profile@',
      program,
      args: arguments,
      suite: suites,
      depends: [command, unshared_command],
      # Beside other work, a container's share of the processors is too small for a deadline.
      is_parallel: not profile.startswith('docker'),
      timeout: 1800,
    )
  endforeach
endforeach
