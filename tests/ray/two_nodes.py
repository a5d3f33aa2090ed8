"""Runs jobs on a cluster of two nodes, in a process of its own, since Ray takes over signals.

Writes what it saw to report.json in the current folder, beside the jobs' outputs.
"""

import json
import os
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import ray
from ray.cluster_utils import Cluster

import crosshead.ray
from crosshead.cli import bulk, journal, main, ray_bulk
from crosshead.ray import cluster, datasets

NODE = {"num_cpus": 1, "object_store_memory": 10**8}
SOON_MISSED = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 0}
# Ray's workers usually yield to every other process, and so hardly move on a busy machine.
AS_ANY_PROCESS = {"worker_niceness": 0}
ACTORS = Path("actors").absolute()  # has a file for each that has been given work
report = {}


def look_at_the_processes():
    report["listening"], report["programs"] = [], []
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.Error):
            sockets = process.net_connections()
            report["listening"] += [one.laddr.ip for one in sockets if one.status == "LISTEN"]
            report["programs"].append(" ".join(process.cmdline()[:3]))


def refusal(dataset, **options):
    try:
        crosshead.ray.predict(dataset, "classify", model=model, **options)
    except crosshead.CrossheadError as error:
        return str(error)
    return None


def predict_once_both_work(runner, block):
    """Runs in the actors. Or one could finish the job while the other was still starting."""
    from crosshead.cli.ray_bulk import predict_groups

    (ACTORS / str(os.getpid())).touch()
    while len(os.listdir(ACTORS)) < 2:
        time.sleep(0.05)
    return predict_groups(runner, block)


def kill_half_way(self, group, add=journal.Journal.add):
    add(self, group)
    report["rows"] = report.get("rows", 0) + len(group)
    if report["rows"] >= 100 and "killed_after" not in report:
        look_at_the_processes()
        if sum("Predictor" in program for program in report["programs"]) == 2:
            nodes.remove_node(second, allow_graceful=False)
            report["killed_after"] = report["rows"]


@contextmanager
def already_connected(address):
    yield


model = sys.argv[1]
ACTORS.mkdir()
with cluster.private_nodes():
    head = NODE | {"include_dashboard": False, "_system_config": SOON_MISSED | AS_ANY_PROCESS}
    nodes = Cluster(initialize_head=True, head_node_args=head)
    second = nodes.add_node(**NODE)
    try:
        with crosshead.ray.connect(nodes.address):
            bulk.READING_CHARACTERS, datasets.READING_ROWS = 200, 100
            ray_bulk.connect, journal.Journal.add = already_connected, kill_half_way
            ray_bulk.predict_groups = predict_once_both_work
            rows = ray.data.from_items(
                json.loads(Path("rows.json").read_text()), override_num_blocks=1
            )
            report["no_column"] = refusal(rows)
            report["too_many_threads"] = refusal(rows, column="review", threads=2)
            scored = crosshead.ray.predict(rows, model=model, column="Review", on_error="skip")
            report["dataset"] = scored.take_all()
            sys.argv = ["crosshead", *sys.argv[2:], "--ray", nodes.address]
            try:
                main()
            except SystemExit as end:
                report["status"] = end.code
    finally:
        nodes.shutdown()
Path("report.json").write_text(json.dumps(report))
