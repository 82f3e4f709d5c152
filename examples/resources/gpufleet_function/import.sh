terraform import gpufleet_function.detect vision/detect
