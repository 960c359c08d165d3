"""For other programs: a model as one ONNX graph, and results in their forms."""
