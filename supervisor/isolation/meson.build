isolation_sources = files('copy.c', 'frozen.c', 'isolate.c', 'layers.c', 'plan.c', 'view.c')
