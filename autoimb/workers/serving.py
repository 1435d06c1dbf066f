"""What runs inside a worker process. It reads pickles from standard input and answers on standard output.

| it receives              | it answers                                                              |
|--------------------------|-------------------------------------------------------------------------|
| a `Setup`, once          | its process id, or as text the reason why it cannot start               |
| a `Task`                 | the name of each method or classifier as it starts, then a `FoldResult` |
| a pickled plain function | what the function returns                                               |
"""

import ctypes
import gc
import os
import pickle
import signal
import sys
import threading
from importlib import import_module
from queue import SimpleQueue
from typing import IO, Any, NamedTuple

import cloudpickle

from autoimb.fitting.evaluator import Evaluator, Task
from autoimb.methods.gradient import has_lightgbm
from autoimb.processes import own_pipes

_PR_SET_PDEATHSIG = 1


class Pickled(NamedTuple):
    """An evaluator whose arrays stay where they are, beside the pickle, lest a large table be held twice."""

    head: bytes
    buffers: list[Any]


class Setup(NamedTuple):
    import_path: list[str]
    environment: dict[str, str]
    evaluator: Pickled


def pickled(evaluator: Evaluator | None) -> Pickled:
    buffers: list[Any] = []
    head = cloudpickle.dumps(evaluator, protocol=5, buffer_callback=buffers.append)
    return Pickled(head, buffers)


def import_libraries() -> None:
    """Ahead, so that it counts against no trial's time. Collecting garbage meanwhile would find none."""
    gc.disable()
    import_module("sklearn.linear_model")
    has_lightgbm()
    gc.freeze()
    gc.enable()


def serve() -> None:
    if sys.platform == "linux":
        # Die with the parent even while native code holds the interpreter lock.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    requests, answers = own_pipes()
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()

    def answer(message: Any) -> None:
        sys.stdout.flush()
        pickle.dump(message, answers)
        answers.flush()

    try:
        import_libraries()
        evaluator = _set_up(inbox.get())
    except Exception as error:
        answer(f"{type(error).__name__}: {error}")
        return
    answer(os.getpid())
    while True:
        request = inbox.get()
        if isinstance(request, Task):
            answer(evaluator.run(request, answer))
        else:
            answer(_call(request))


def _listen(requests: IO[bytes], inbox: "SimpleQueue[Any]") -> None:
    """Ends the process when the coordinator hangs up, even in the middle of a fit."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


def _set_up(setup: Setup) -> Evaluator:
    os.environ.update(setup.environment)
    # A method passed from Python may live in any module that the coordinator can import.
    sys.path += [entry for entry in setup.import_path if entry not in sys.path]
    evaluator: Evaluator = pickle.loads(setup.evaluator.head, buffers=setup.evaluator.buffers)
    return evaluator


def _call(pickled_function: bytes) -> Any:
    function = pickle.loads(pickled_function)
    return function()
