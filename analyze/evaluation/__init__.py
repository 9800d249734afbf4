"""Few-shot accuracy, tuning, and labelling new samples."""
