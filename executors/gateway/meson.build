# What `--allow-host pypi` means to a caller with no index of their own is what it means to pip.
usual_index = run_command(
  find_program('python3'),
  '-I',
  files('usual_index.py'),
  check: false,
).stdout().split()
if usual_index.length() != 2
  warning('python3 has no pip, so `--allow-host pypi` will need a configured index')
  usual_index = ['', '']
endif
usual = configuration_data()
usual.set_quoted('USUAL_INDEX', usual_index[0])
usual.set_quoted('USUAL_FILE_HOST', usual_index[1])
configure_file(output: 'usual_index.h', configuration: usual)

library_sources += files(
  'authorities.c',
  'callers_proxy.c',
  'client.c',
  'gateway.c',
  'index.c',
  'index_files.c',
  'onward.c',
  'plain_http.c',
  'policy.c',
  'proxy.c',
  'refusals.c',
  'request.c',
  'rules.c',
  'target.c',
  'tunnel.c',
)
