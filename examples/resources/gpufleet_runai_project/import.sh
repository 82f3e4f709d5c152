# As CLUSTER/NAME, or by its numeric id.
terraform import gpufleet_runai_project.vision prod/vision
