apiVersion: v2
name: example
description: A validating webhook whose certificate comes from two Helm hooks.
version: 0.1.0
