# Add to .gitlab-ci.yml, and make a pipeline schedule. Set two CI/CD variables: TOFU_IMAGE, an image that has
# tofu and a shell, and KUBE_CONFIG_PATH, of the type File, with a kubeconfig for the role in rbac.yaml.
drift:
  image:
    name: $TOFU_IMAGE
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - tofu init -input=false
    - tofu plan -input=false -lock=false -out=tfplan > /dev/null
    - tofu show -json tfplan > plan.json
    - gpufleet=$(find -L .terraform/providers -type f -name 'terraform-provider-gpufleet*' | head -n 1)
    - |
      "$gpufleet" drift plan.json --format junit > drift.xml || true
      "$gpufleet" drift plan.json
  artifacts:
    when: always
    reports:
      junit: drift.xml
