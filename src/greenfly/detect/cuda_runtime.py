"""Running a model's graph on an NVIDIA GPU, with ONNX Runtime."""

from concurrent.futures import ThreadPoolExecutor

from greenfly.core.boxes import Floats, Pixels
from greenfly.errors import GreenflyError

_PROVIDER = "CUDAExecutionProvider"
_THREADS = 4  # Cutting tiles and decoding boxes stay on the processor, and overlap with the GPU's work.
_ADVICE = "In greenfly's folder, run: pip uninstall onnxruntime; pip install '.[cuda]'. Or count with --device cpu."


class CudaRuntime:
    def __init__(self, graph: bytes) -> None:
        try:
            import onnxruntime
        except ImportError:
            raise GreenflyError(f"CUDA needs the `cuda` extra. {_ADVICE}") from None
        if _PROVIDER not in onnxruntime.get_available_providers():
            raise GreenflyError(f"This ONNX Runtime has no CUDA. {_ADVICE}")
        onnxruntime.preload_dlls()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # Trying every algorithm for each new size of tile would take seconds.
        self._session = onnxruntime.InferenceSession(
            graph, options, [(_PROVIDER, {"cudnn_conv_algo_search": "HEURISTIC"})]
        )
        if _PROVIDER not in self._session.get_providers():  # It would go on without a word, on the processor.
            raise GreenflyError(
                "No NVIDIA GPU can be used. Check its driver with nvidia-smi, or count with --device cpu."
            )
        self.executor = ThreadPoolExecutor(_THREADS, thread_name_prefix="greenfly-network")

    def __call__(self, tile: Pixels) -> list[Floats]:
        outputs: list[Floats] = self._session.run(None, {"pixels": tile[None]})
        return outputs
