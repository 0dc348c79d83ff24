"""Scoring models on a log: test on each event, then train on it."""

from driftrec.evaluation.replay import ReplayOptions, replay_log

__all__ = ["ReplayOptions", "replay_log"]
