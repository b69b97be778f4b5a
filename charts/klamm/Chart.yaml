apiVersion: v2
name: klamm
description: The operator for Klamm, a Kafka-compatible broker
type: application
version: 0.1.0
appVersion: 0.1.0
# StatefulSet start ordinals, which give brokers their node ids, are stable from 1.31.
kubeVersion: ">=1.31.0-0"
keywords: [kafka, operator, streaming]
