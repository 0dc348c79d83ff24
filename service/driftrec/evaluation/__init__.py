"""Scoring models on a log: test on each event, then train on it."""

from driftrec.evaluation.course import source_of
from driftrec.evaluation.options import ReplayOptions
from driftrec.evaluation.passes import rank_events
from driftrec.evaluation.replay import replay_log

__all__ = ["ReplayOptions", "rank_events", "replay_log", "source_of"]
