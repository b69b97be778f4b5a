# Every client authenticates over TLS, and may do only what its ACLs allow.
apiVersion: klamm.dev/v1
kind: KafkaCluster
metadata:
  name: secure
spec:
  replicas: 1
  storage:
    size: 1Gi
  listeners:                    # status.listeners has their addresses
    - name: apps
      port: 9092
      tls: true
      authentication: Scram     # or Certificate, or None
    - name: outside
      port: 9094
      type: NodePort            # or LoadBalancer; also: advertisedHost, certificateSecret
      tls: true
      authentication: Scram
  authorization:
    enabled: true               # also: superUsers
  networkPolicy:
    enabled: true
