native_dir = python.get_install_dir() / '_cellkeep'

# It finds the other two beside itself, which an editable install makes true of the build folder.
configure_file(input: '__init__.py', output: '__init__.py', copy: true, install_dir: native_dir)
if get_option('client')
  subdir_done()
endif
foreach name, target : {'libcellkeep.so': shared, 'cellkeep': command}
  custom_target(
    input: target,
    output: name,
    command: ['cp', '@INPUT@', '@OUTPUT@'],
    install: true,
    install_dir: native_dir,
  )
endforeach
