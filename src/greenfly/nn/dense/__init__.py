"""The cluster paper's detectors: ATSS, GFLV2, PAA and VFNet, on ResNet with a feature pyramid."""
