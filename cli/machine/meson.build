cli_sources += files('doctor.c', 'image.c', 'kernels.c')
