# FUNCTION_ID/VERSION_ID. The function's id is enough while it has one version.
terraform import gpufleet_nvcf_function.detect 0b6f2c1e-7d0a-4c3b-9e55-2f1d8a6b4c70/5d1e9a44-3c2b-4f6a-8b17-c90e7a2d6f31
