# A Volcano or KAI Queue, or a Kueue ClusterQueue or Cohort: NAME
terraform import gpufleet_quota.vision vision

# A ResourceQuota: PROJECT/NAME
terraform import gpufleet_quota.vision vision/gpus
