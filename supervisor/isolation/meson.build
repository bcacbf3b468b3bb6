isolation_sources = files('copy.c', 'frozen.c', 'isolate.c', 'layers.c', 'plan.c', 'user_namespace.c', 'view.c')
