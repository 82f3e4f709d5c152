# OWNER/NAME, or the id of the project.
terraform import gpufleet_domino_project.fraud admin/fraud-detection
