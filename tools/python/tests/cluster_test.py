"""check and fuzz, serially and on executors."""

import json
import multiprocessing
import os
import shutil
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest

import npusim
from npusim._cluster import run_all


@pytest.fixture(scope="module")
def suite(cases, tmp_path_factory):
    """The golden suite with one wrong expected value and one cut file, so that reports say more."""
    suite = shutil.copytree(cases, tmp_path_factory.mktemp("suite") / "cases")
    path = suite / "operators/abs_int8/expected0.npy"
    expected = np.load(path)
    expected.flat[5] ^= 1
    np.save(path, expected)
    os.truncate(suite / "rules/four_tiles/u55-128.tflite", 100)
    return suite


@pytest.fixture(scope="module")
def serial(suite):
    return npusim.check(suite)


@pytest.fixture(scope="module")
def dask_client():
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


def junit_without_times(path):
    return [
        (node.tag, node.text, node.attrib | {"time": 0}) for node in ElementTree.parse(path).iter()
    ]


def test_only_the_planted_faults_fail(serial, suite):
    failed = {os.path.dirname(os.path.relpath(case.id, suite)) for case in serial.failures}
    assert failed == {"operators/abs_int8", "rules/four_tiles"}
    assert serial.failed == 5
    assert serial.passed > 500
    assert not serial


def test_reports_equal_the_commands(suite, command, tmp_path, monkeypatch):
    monkeypatch.chdir(suite)
    paths = ["rules/four_tiles", "operators/abs_int8"]
    files = ["--report", tmp_path / "theirs.json", "--junit", tmp_path / "theirs.xml"]
    assert command("check", *paths, "--mode", "both", *files).returncode == 1
    npusim.check(paths, mode="both", report=tmp_path / "ours.json", junit=tmp_path / "ours.xml")
    ours, theirs = (json.loads((tmp_path / f"{n}.json").read_text()) for n in ("ours", "theirs"))
    assert ours == theirs
    assert junit_without_times(tmp_path / "ours.xml") == junit_without_times(
        tmp_path / "theirs.xml"
    )


def test_bad_arguments_are_refused_before_any_work(cases, tmp_path):
    with pytest.raises(npusim.Error, match="no case"):
        npusim.check(tmp_path)
    with pytest.raises(FileNotFoundError):
        npusim.check(tmp_path / "missing")
    with pytest.raises(npusim.Error, match="mode"):
        npusim.check(cases, mode="quick")


def test_shards_and_threads_cover_the_same_cases(cases):
    whole = npusim.check(cases / "mixed", mode="fast")
    with ThreadPoolExecutor(3) as pool:
        assert npusim.check(cases / "mixed", executor=pool) == whole
    shards = [npusim.check(cases / "mixed", mode="fast", shard=f"{i}/2") for i in (1, 2)]
    assert sorted(c.id for shard in shards for c in shard.cases) == sorted(
        c.id for c in whole.cases
    )


def kill_after(count, process_id):
    def progress(done, total):
        if done == count:
            os.kill(process_id, signal.SIGKILL)

    return progress


def test_dask_gives_the_serial_report(serial, suite, dask_client):
    result = npusim.check(suite, executor=dask_client.get_executor())
    assert result.report == serial.report
    assert result == serial


def test_dask_loses_no_case_with_a_killed_worker(serial, suite, dask_client, tmp_path):
    victim = min(dask_client.run(os.getpid).values())
    result = npusim.check(
        suite, executor=dask_client, progress=kill_after(100, victim), junit=tmp_path / "dask.xml"
    )
    assert victim not in dask_client.run(os.getpid).values()
    assert result.report == serial.report
    serial.save_junit(tmp_path / "serial.xml")
    assert junit_without_times(tmp_path / "dask.xml") == junit_without_times(
        tmp_path / "serial.xml"
    )


def test_a_broken_process_pool_loses_no_case(serial, suite):
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        victim = pool.submit(os.getpid).result()
        result = npusim.check(suite, executor=pool, progress=kill_after(100, victim))
    assert result == serial


def square_unless_three(number):
    if number == 3:
        os._exit(1)
    return number * number


def test_an_item_that_kills_every_process_fails_alone():
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        outcomes = run_all(square_unless_three, range(6), crashed=str, executor=pool, progress=None)
    assert outcomes == [0, 1, 4, "3", 16, 25]


def test_fuzzing_equals_the_command(command, tmp_path):
    report = tmp_path / "report.json"
    assert command("fuzz", "--seed", 7, "--count", 45, "--report", report).returncode == 0
    result = npusim.fuzz(range(7, 52), junit=tmp_path / "fuzz.xml")
    assert result.report == json.loads(report.read_text())
    assert (result.passed, result.failed) == (45, 0)
    assert len(ElementTree.parse(tmp_path / "fuzz.xml").findall(".//testcase")) == 45
    with pytest.raises(npusim.Error, match="family"):
        npusim.fuzz([1], family="no-such-family")


def test_fuzzing_on_dask_gives_the_serial_report(dask_client):
    seeds = [*range(100), 5000, 12345]
    assert npusim.fuzz(seeds, executor=dask_client).report == npusim.fuzz(seeds).report
