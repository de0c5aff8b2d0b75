"""Stages over chunks: their tasks, checkpoints, workers and progress."""
