"""Forks, daemon threads, and workers whose parent is killed."""

import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

BUSY_THREADS = """
import os, threading, time
import npusim
model, device = npusim.load("m/a/u55-128.tflite"), npusim.Device()
x = model.random_inputs()
def repeat(work):
    while True:
        work()
for work in lambda: model.run(x), lambda: device.tensor([[1, 2]]).t().clone().numpy():
    threading.Thread(target=repeat, args=[work], daemon=True).start()
time.sleep(0.05)
"""
FORKS = """
for _ in range(6):
    if (child := os.fork()) == 0:
        again = npusim.load("m/a/u55-128.tflite").run(x)
        os._exit(int(again.cycles != model.run(x).cycles or device.tensor([7]).clone().item() != 7))
    assert os.waitpid(child, 0)[1] == 0
assert npusim.check("m", jobs=2)
"""


@pytest.mark.parametrize("script", [BUSY_THREADS, BUSY_THREADS + FORKS], ids=["exit", "fork"])
def test_python_survives_busy_threads(case, script):
    arguments = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", script]
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")


def test_workers_end_with_their_parent(case):
    np.save("x.npy", np.zeros((200_000, 64), np.int8).reshape(-1, 8, 8, 1))
    with psutil.Popen(
        ["npusim", "run", case / "u55-128.tflite", "-i", "x.npy", "--threads", "2"]
    ) as run:
        while len(workers := run.children()) < 2 and run.poll() is None:
            time.sleep(0.01)
        # A worker that is only waiting would also end when its socket closes.
        for worker in workers:
            worker.suspend()
        run.kill()
    assert len(workers) == 2
    deadline = time.monotonic() + 30
    while any(map(is_alive, workers)) and time.monotonic() < deadline:
        time.sleep(0.01)
    left = [worker for worker in workers if is_alive(worker)]
    for worker in left:
        worker.kill()
    assert not left


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
