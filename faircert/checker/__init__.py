"""The trusted core. It rebuilds each problem from the model, and uses exact arithmetic and no solver."""
