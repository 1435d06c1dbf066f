"""What differs on Windows, macOS and Databricks, as far as it can be staged on any machine."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path, PureWindowsPath

import mslex
import numpy as np
import pytest
import sqlalchemy
from mlflow.utils.uri import is_local_uri

import autoimb
from autoimb import processes
from autoimb.output.tracking import database
from autoimb.output.tracking.store import experiment_path
from autoimb.workers import launch

pytestmark = pytest.mark.slow


def test_a_cp1252_pipe_takes_every_output(blobs):
    X, y = blobs()
    X.rename(columns={"x0": "温度"}).assign(label=np.array(["säker", "故障😀"])[y]).to_csv(
        "t.csv", index=False
    )

    def piped(words):
        call = [sys.executable, "-m", "autoimb", *words.split()]
        done = subprocess.run(call, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
        assert done.returncode == 0, done.stderr
        return done.stdout

    tune = "tune t.csv --trials 2 --jobs 0 --no-tracking --out run --resume"
    assert json.loads(piped(f"{tune} --json"))["data"]["classes"] == ["säker", "故障😀"]
    assert b"\\u6e29\\u5ea6" in piped(tune)
    assert "故障😀" in json.loads(piped("evaluate run t.csv --json --no-tracking"))["class_counts"]
    assert "σ" in str(json.loads(piped("methods --json")))
    assert piped("predict run t.csv").decode().startswith("温度,")


def test_commands_are_quoted_for_cmd_on_windows(monkeypatch):
    words = ["autoimb", "predict", r"C:\My runs\R&D", "100% ^ (new)", 'say "hi"']
    monkeypatch.setattr(processes, "_WINDOWS", True)
    line = processes.command_line(words)
    assert mslex.split(line) == words
    assert "'" not in line


def test_a_store_on_a_network_share_keeps_its_path():
    file = PureWindowsPath(r"\\server\share\a b\mlflow.db")
    assert sqlalchemy.make_url(database.uri_of(file)).database == str(file)
    assert database.artifact_root(file) == "file:////server/share/a%20b/mlruns/autoimb"
    assert is_local_uri(database.artifact_root(file))


@pytest.mark.skipif(os.name != "posix", reason="the launcher is a shell script")
def test_a_worker_behind_a_launcher_is_watched_and_has_one_thread_and_no_input(blobs, search, monkeypatch):
    def swell(X, y, rng):
        assert (os.environ["VECLIB_MAXIMUM_THREADS"], sys.stdin.read()) == ("1", "")
        return np.ones(2**27), threading.Event().wait(600)

    Path("launcher").write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    Path("launcher").chmod(0o700)
    launch.stop()
    monkeypatch.setattr(launch, "FORKS", False)
    monkeypatch.setattr(sys, "executable", str(Path("launcher").absolute()))
    limits = {"jobs": 1, "fit_memory": 0.7, "fit_time": 60, "trials": 3, "folds": 2}
    run = search(*blobs(), plugins=[autoimb.Sampler("swell", swell)], methods=("none", "swell"), **limits)
    assert "ran out of memory" in next(t.error for t in run.trials if t.strategy.method == "swell")


def test_an_experiment_on_databricks_is_in_the_users_folder(monkeypatch):
    class Workspace(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"userName": "analyst@example.com"}' if "/Me" in self.path else b"{}")

    with HTTPServer(("127.0.0.1", 0), Workspace) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("DATABRICKS_HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DATABRICKS_TOKEN", "made-up")
        monkeypatch.setenv("DATABRICKS_AUTH_TYPE", "pat")
        assert experiment_path("databricks", "autoimb") == "/Users/analyst@example.com/autoimb"
        server.shutdown()
    assert experiment_path("databricks", "/Shared/fraud") == "/Shared/fraud"
    assert experiment_path("sqlite:///mlflow.db", "autoimb") == "autoimb"
