# Save as .github/workflows/drift.yml. The secret DRIFT_KUBECONFIG holds a kubeconfig for the role in rbac.yaml.
name: Drift

on:
  schedule:
    - cron: "7-59/15 * * * *"
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # Four times an hour: drift and health, straight from the state.
  state:
    if: github.event.schedule != '17 5 * * *'
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: opentofu/setup-opentofu@v1
        with:
          tofu_wrapper: false # The wrapper can add lines of its own to the JSON.
      - name: Pull the state and report
        env:
          DRIFT_KUBECONFIG: ${{ secrets.DRIFT_KUBECONFIG }}
        run: |
          export KUBE_CONFIG_PATH="$RUNNER_TEMP/kubeconfig"
          printenv DRIFT_KUBECONFIG > "$KUBE_CONFIG_PATH"

          tofu init -input=false
          tofu state pull > state.json

          gpufleet=$(find -L .terraform/providers -type f -name 'terraform-provider-gpufleet*' | head -n 1)
          "$gpufleet" drift --state state.json --format markdown >> "$GITHUB_STEP_SUMMARY" || true
          "$gpufleet" drift --state state.json

  # Daily: also what is unapplied, and other providers' resources.
  plan:
    if: github.event.schedule == '17 5 * * *' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: opentofu/setup-opentofu@v1
        with:
          tofu_wrapper: false
      - name: Plan and report
        env:
          DRIFT_KUBECONFIG: ${{ secrets.DRIFT_KUBECONFIG }}
        run: |
          export KUBE_CONFIG_PATH="$RUNNER_TEMP/kubeconfig"
          printenv DRIFT_KUBECONFIG > "$KUBE_CONFIG_PATH"

          tofu init -input=false
          tofu plan -input=false -lock=false -out=tfplan > /dev/null
          tofu show -json tfplan > plan.json

          gpufleet=$(find -L .terraform/providers -type f -name 'terraform-provider-gpufleet*' | head -n 1)
          "$gpufleet" drift plan.json --format markdown >> "$GITHUB_STEP_SUMMARY" || true
          "$gpufleet" drift plan.json
