"""Model files and tables in, model files out."""
