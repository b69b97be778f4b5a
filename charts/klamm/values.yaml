# The operator's image. Consumers' pods run it too, as an init container.
image:
  repository: localhost/klamm-operator
  tag: dev
  pullPolicy: IfNotPresent

# The image of new clusters that set no spec.image. Running clusters keep theirs.
brokerImage:
  repository: localhost/klamm-broker
  tag: dev
  pullPolicy: IfNotPresent

# For the operator's image, as [{name: SECRET}]. Brokers use their cluster's spec.imagePullSecrets.
imagePullSecrets: []

# The namespaces to watch, which must exist. Empty means all.
watchNamespaces: []

# Whether the operator may list nodes. If not, every cluster must set spec.rack.zones,
# and consumers get no client.rack.
zoneDiscovery: true

crds:
  # Whether to install and upgrade the definitions. Helm never deletes them.
  install: true

# One operator is active; any others stand by.
replicas: 1

# How often clusters and topics are checked for drift.
resyncSeconds: 30

logLevel: info

resources:
  requests:
    cpu: 20m
    memory: 64Mi
  limits:
    memory: 512Mi

nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
