# Add to .gitlab-ci.yml. Set two CI/CD variables: TOFU_IMAGE, an image that has tofu and a shell, and
# KUBE_CONFIG_PATH, of the type File, with a kubeconfig for the role in rbac.yaml. Then make two pipeline schedules:
# a frequent one, and a daily one that sets the variable DRIFT to plan.
.drift:
  image:
    name: $TOFU_IMAGE
    entrypoint: [""]
  before_script:
    - tofu init -input=false
    - gpufleet=$(find -L .terraform/providers -type f -name 'terraform-provider-gpufleet*' | head -n 1)
  artifacts:
    when: always
    reports:
      junit: drift.xml

# Drift and health, straight from the state.
drift-state:
  extends: .drift
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $DRIFT != "plan"
  script:
    - tofu state pull > state.json
    - |
      "$gpufleet" drift --state state.json --format junit > drift.xml || true
      "$gpufleet" drift --state state.json

# Also what is unapplied, and other providers' resources.
drift-plan:
  extends: .drift
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $DRIFT == "plan"
  script:
    - tofu plan -input=false -lock=false -out=tfplan > /dev/null
    - tofu show -json tfplan > plan.json
    - |
      "$gpufleet" drift plan.json --format junit > drift.xml || true
      "$gpufleet" drift plan.json
