"""Runs the named probes in as few jobs as they allow, and prints a line for each verdict."""

import argparse
from typing import Any, Dict, List

from . import data_types, forms, hazards, run_time, shipping
from .jobs import Column, Query, run_columns, run_queries
from .verdicts import Seen, settle

PROBES: Dict[str, Any] = {
    **forms.PROBES,
    **data_types.PROBES,
    **hazards.PROBES,
    **run_time.PROBES,
    **shipping.PROBES,
}


def run_job(names: List[str]) -> Dict[str, Seen]:
    probes = {name: PROBES[name] for name in names}
    if isinstance(probes[names[0]], Column):
        return run_columns(probes)
    if isinstance(probes[names[0]], Query):
        return run_queries(probes)
    return {name: probe() for name, probe in probes.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300, help="the limit for each job")
    parser.add_argument("names", nargs="+")
    options = parser.parse_args()
    jobs: Dict[str, List[str]] = {}
    for name in options.names:
        jobs.setdefault(getattr(PROBES[name], "job", name), []).append(name)
    for names in jobs.values():
        settle(names, run_job, options.seconds)
