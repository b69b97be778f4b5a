# Three brokers, one in each zone. Clients connect to main-bootstrap:9092.
apiVersion: klamm.dev/v1
kind: KafkaCluster
metadata:
  name: main
spec:
  replicas: 3                   # the only field without a default; `kubectl scale` sets it too
  storage:
    size: 1Gi                   # also: className, deleteClaims (false)
  rack:
    topologyKey: topology.kubernetes.io/zone    # also: zones (discovered once when left out)
  topicDefaults:
    replicationFactor: 3        # default: min(3, replicas)
    minInSyncReplicas: 2        # default: 2 at three copies or more, else 1
  rebalance:
    throttle: 50Mi              # bytes a second into or out of any one broker; also: auto (true)
  config:                       # Kafka's broker settings; numbers and booleans need no quotes
    log.retention.hours: 72
