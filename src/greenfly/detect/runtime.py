"""Running a model's graph with OpenVINO."""

import threading
from collections import Counter, OrderedDict
from concurrent.futures import ThreadPoolExecutor

import openvino

from greenfly.core.boxes import Floats, Pixels
from greenfly.errors import GreenflyError

Shape = tuple[int, ...]

# A graph that is compiled for one shape gives the same numbers in 30% less time. Compiling costs what this many
# pixels would save.
_WORTH_COMPILING = 16e6
_SHAPES_KEPT = 3  # Each takes about 40 MB a core.


class Runtime:
    """One single-threaded run of the graph on each core, so that results do not depend on how many there are."""

    def __init__(self, graph: bytes, on_gpu: bool = False, cores: int | None = None) -> None:
        self._core, self._on_gpu = openvino.Core(), on_gpu
        if on_gpu and not any(name.startswith("GPU") for name in self._core.available_devices):
            raise GreenflyError("OpenVINO finds no Intel GPU. Install its compute driver, or count with --device cpu.")
        self._graph = self._core.read_model(graph)
        self._cores = cores or int(self._core.get_property("CPU", "RANGE_FOR_STREAMS")[1])
        self._any_shape = self._compile(self._graph)
        self._by_shape: OrderedDict[Shape, _Compiled] = OrderedDict()
        self._pixels_run: Counter[Shape] = Counter()
        self._lock = threading.Lock()
        openvino.Type.u8.to_dtype()  # Every run calls this, and two threads that make the first call at once deadlock.
        self.executor = ThreadPoolExecutor(self._cores, thread_name_prefix="greenfly-network")

    def __call__(self, tile: Pixels) -> list[Floats]:
        """The graph's outputs, which stay valid until this thread's next call."""
        return self._compiled_for(tile.shape)(tile)

    def _compiled_for(self, shape: Shape) -> "_Compiled":
        with self._lock:
            if shape in self._by_shape:
                self._by_shape.move_to_end(shape)
                if len(self._by_shape) == _SHAPES_KEPT:
                    self._pixels_run.clear()  # or one more shape would push out one that is still in use
                return self._by_shape[shape]
            self._pixels_run[shape] += shape[0] * shape[1]
            if self._pixels_run[shape] < _WORTH_COMPILING:
                return self._any_shape
            del self._pixels_run[shape]
        return self.compile_for(shape)

    def compile_for(self, shape: Shape) -> "_Compiled":
        """Make tiles of this shape quicker from now on."""
        with self._lock:
            graph = self._graph.clone()
        graph.reshape([1, *shape])
        compiled = self._compile(graph)  # while the other cores go on counting
        with self._lock:
            self._by_shape[shape] = compiled
            if len(self._by_shape) > _SHAPES_KEPT:
                self._by_shape.popitem(last=False)
        return compiled

    def _compile(self, graph: openvino.Model) -> "_Compiled":
        if self._on_gpu:
            return _Compiled(self._core.compile_model(graph, "GPU", {"PERFORMANCE_HINT": "THROUGHPUT"}))
        settings = {
            "NUM_STREAMS": self._cores,
            "INFERENCE_NUM_THREADS": self._cores,
            "ENABLE_CPU_PINNING": False,
            # Layers that are kept ready for shapes once met. The default would hold 1.5 GB after photos of many sizes.
            "CPU_RUNTIME_CACHE_CAPACITY": 300,
            # Left alone, some processors would run the float layers in 16 bits.
            "INFERENCE_PRECISION_HINT": "f32",
        }
        return _Compiled(self._core.compile_model(graph, "CPU", settings))


class _Compiled:
    """A compiled graph, with a request for each thread that calls it."""

    def __init__(self, model: openvino.CompiledModel) -> None:
        self._model, self._requests = model, threading.local()

    def __call__(self, tile: Pixels) -> list[Floats]:
        if not hasattr(self._requests, "own"):
            self._requests.own = self._model.create_infer_request()
        return list(self._requests.own.infer(tile[None], share_inputs=True, share_outputs=True).to_tuple())
