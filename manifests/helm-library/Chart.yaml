apiVersion: v2
type: library
name: webhook-certgen
description: Creates, injects and renews the TLS certificate of a chart's webhooks, with one include.
version: 0.2.0
