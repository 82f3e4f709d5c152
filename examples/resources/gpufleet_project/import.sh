terraform import gpufleet_project.vision vision
