"""What a result is, where it is stored, and the tables that it becomes."""
