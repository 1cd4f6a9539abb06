name: tfacc
description: Runs a provider's Go acceptance tests under tfacc, and fails on any leak
inputs:
  options:
    description: Options of `tfacc go`, one to a line, such as --baseline=leaks.json
    default: ""
  arguments:
    description: Arguments of `go test`, one to a line
    default: ./...
  working-directory:
    description: The provider's folder
    default: .
runs:
  using: composite
  steps:
    - name: Install tfacc
      shell: bash
      run: |
        version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
        "$GITHUB_ACTION_PATH/release/install" "$RELEASES/v$version" "$RUNNER_TEMP/tfacc"
        echo "$RUNNER_TEMP/tfacc" >>"$GITHUB_PATH"
      env:
        RELEASES: ${{ github.server_url }}/${{ github.action_repository }}/releases/download
    - name: Acceptance tests and leaks
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: exec "$GITHUB_ACTION_PATH/release/gate"
      env:
        TFACC_OPTIONS: ${{ inputs.options }}
        GO_TEST_ARGUMENTS: ${{ inputs.arguments }}
