# The id is in the address of its page in Domino.
terraform import gpufleet_domino_model_api.churn 65d000000000000000000001
