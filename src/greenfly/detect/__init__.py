"""From a photo to its counts: tiles, the runtime, NMS, the verifier and quality."""
