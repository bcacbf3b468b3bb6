page_files = files(
  'page/api.js',
  'page/app.js',
  'page/dom.js',
  'page/files.js',
  'page/frame.html',
  'page/history.js',
  'page/icon.svg',
  'page/index.html',
  'page/outputs.js',
  'page/page.css',
  'page/session.js',
  'page/steps.js',
  'page/variables.js',
)

prism_files = []
if import('fs').is_dir(get_option('prism'))
  foreach part : ['core', 'python', 'bash', 'r']
    prism_files += files(get_option('prism') / 'components/prism-@0@.min.js'.format(part))
  endforeach
  page_files += files(get_option('prism_licence'))
else
  message('Prism is not in @0@, so the page will not highlight code'.format(get_option('prism')))
endif
prism = custom_target(
  input: [files('prism_start.js'), prism_files],
  output: 'prism.js',
  command: ['cat', '@INPUT@'],
  capture: true,
)

watch_sources = [
  files('action_route.c', 'conversation.c', 'local.c', 'page_route.c'),
  custom_target(
    input: [page_files, prism],
    output: 'watch_files.c',
    command: ['env', 'TABLE=watch_files', find_program('../../tools/embed'), '@OUTPUT@', '@INPUT@'],
  ),
]
