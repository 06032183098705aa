# Before you install this chart, run "helm dependency build" on its directory to add the library chart.
apiVersion: v2
name: example
description: A validating webhook whose certificate comes from the webhook-certgen library chart.
version: 0.2.0
dependencies:
  - { name: webhook-certgen, version: 0.2.0, repository: "file://../helm-library" }
