"""Tasks, and the protocols that make them, each in a file of its own."""

# What --protocol takes: each name's `file:class` in this folder. A file is imported when it's used.
PROTOCOLS = {
    "episodes": "episodes:Episodes",
    "train-test": "train_test:TrainTest",
    "meta-dataset": "meta_dataset:MetaDataset",
}
