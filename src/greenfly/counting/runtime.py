"""Running a model's graph with OpenVINO."""

import threading
from concurrent.futures import ThreadPoolExecutor

import openvino

from greenfly.core.boxes import Floats, Pixels


class Runtime:
    """One single-threaded run of the graph on each core, so that results do not depend on how many there are."""

    def __init__(self, graph: bytes) -> None:
        core = openvino.Core()
        cores = int(core.get_property("CPU", "RANGE_FOR_STREAMS")[1])
        settings = {
            "NUM_STREAMS": cores,
            "INFERENCE_NUM_THREADS": cores,
            "ENABLE_CPU_PINNING": False,
            # Left alone, some processors would run the float layers in 16 bits.
            "INFERENCE_PRECISION_HINT": "f32",
        }
        self._compiled = core.compile_model(core.read_model(graph), "CPU", settings)
        openvino.Type.u8.to_dtype()  # Every run calls this, and two threads that make the first call at once deadlock.
        self._requests = threading.local()
        self.executor = ThreadPoolExecutor(cores, thread_name_prefix="greenfly-network")

    def __call__(self, tile: Pixels) -> list[Floats]:
        """The graph's outputs, which stay valid until this thread's next call."""
        if not hasattr(self._requests, "own"):
            self._requests.own = self._compiled.create_infer_request()
        outputs = self._requests.own.infer(tile[None], share_inputs=True, share_outputs=True)
        return list(outputs.to_tuple())
