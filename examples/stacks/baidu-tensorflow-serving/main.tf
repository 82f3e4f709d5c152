# Baidu CCE's TensorFlow Serving guide as one resource: half of a V100's compute, and 10 GiB of its memory.
# The cluster needs the components CCE GPU Manager and CCE AI Job Scheduler. Set KUBE_CONFIG_PATH to reach it.

terraform {
  required_providers {
    gpufleet = { source = "gpufleet/gpufleet" }
  }
}

provider "gpufleet" {
  scheduler = "volcano" # the name that the CCE AI Job Scheduler answers to
}

resource "gpufleet_function" "gpu_demo" {
  name    = "gpu-demo"
  project = "default"
  quota   = "default"

  image             = "registry.baidubce.com/cce-public/tensorflow-serving:demo-gpu"
  image_pull_policy = "Always"
  env               = { MODEL_NAME = "half_plus_two" }
  port              = 8501

  resources = { cpu = 2, memory = "2Gi" }
  gpu = {
    resource        = "baidu.com/v100_32g_cgpu"
    compute_percent = 50
    memory          = "10Gi"
    process_name    = "tf_serving_entrypoint.sh"
  }

  smoke_test = {
    path        = "/v1/models/half_plus_two:predict"
    body        = jsonencode({ instances = [1.0, 2.0, 5.0] })
    expect_json = jsonencode({ predictions = [2.5, 3.0, 4.5] })
  }
}
