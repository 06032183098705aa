apiVersion: v2
type: library
name: webhook-certgen
description: Gives a chart's webhooks their certificate, with one include.
version: 0.1.0
