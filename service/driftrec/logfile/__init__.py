"""Users' files and tables as columns of events, and generated logs."""

from driftrec.logfile.catalogue import read_catalogue
from driftrec.logfile.generate import generate_catalogue, generate_log
from driftrec.logfile.log import Log
from driftrec.logfile.options import ReadOptions
from driftrec.logfile.reader import LogFile, read_log
from driftrec.logfile.sources import Source

__all__ = [
    "Log",
    "LogFile",
    "ReadOptions",
    "Source",
    "generate_catalogue",
    "generate_log",
    "read_catalogue",
    "read_log",
]
