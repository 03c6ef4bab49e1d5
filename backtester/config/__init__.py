"""What a YAML file, or a dict, may say."""
