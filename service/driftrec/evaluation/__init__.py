"""Scoring models on a log: test on each event, then train on it."""

from driftrec.evaluation.options import ReplayOptions
from driftrec.evaluation.replay import replay_log

__all__ = ["ReplayOptions", "replay_log"]
