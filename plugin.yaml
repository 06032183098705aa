# Makes this package a post-renderer for Helm 4. It puts a Job in the place of each Certificate of cert-manager.
apiVersion: v1
type: postrenderer/v1
name: webhook-certgen
version: 0.2.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: node
      args: ["${HELM_PLUGIN_DIR}/bin/webhook-certgen.js", manifests, --filename=-, --rerun, --log-format=text]
