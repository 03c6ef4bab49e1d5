"""The public functions: run, check, save and load a study."""
