apiVersion: klamm.dev/v1
kind: Topic
metadata:
  name: payments
spec:
  clusterRef:
    name: main
  partitions: 6                 # also: topicName, for names that Kubernetes does not allow
  replicationFactor: 3
  minInSyncReplicas: 2
  deletionPolicy: Retain        # or Delete
  config:
    retention.ms: 86400000
