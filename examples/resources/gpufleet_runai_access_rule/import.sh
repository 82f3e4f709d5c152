# By its numeric id. An apply that meets the rule prints it.
terraform import gpufleet_runai_access_rule.vision_team 42
