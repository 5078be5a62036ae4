"""lbctl's files: config, manifest, bindings, journal and locks."""
