cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

if import('fs').exists('formats/meson.build')
  subdir('formats')
endif
