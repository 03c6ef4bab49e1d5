"""What vendors call their columns, and how they lay out their files."""
