"""The pepper paper's models: YOLOv5s with its three add-ons, YOLOv3 and YOLOv4."""
