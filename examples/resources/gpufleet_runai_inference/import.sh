# As CLUSTER/PROJECT/NAME, or by its UUID.
terraform import gpufleet_runai_inference.detect prod/vision/detect
