# One broker, for development. It keeps one copy of everything, and its data goes when it is deleted.
apiVersion: klamm.dev/v1
kind: KafkaCluster
metadata:
  name: single
spec:
  replicas: 1
  storage:
    size: 1Gi
    deleteClaims: true
