{{- /* Generated from the types in crds/src by `cargo run -p klamm-crds`. */}}
{{- if include "klamm.managesCrd" (list . "kafkaclusters.klamm.dev") }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: kafkaclusters.klamm.dev
spec:
  group: klamm.dev
  names:
    categories:
    - klamm
    kind: KafkaCluster
    plural: kafkaclusters
    singular: kafkacluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.readyReplicas
      name: Up
      type: integer
    - jsonPath: .status.rebalance.partitionsLeft
      name: Moves
      type: integer
    - jsonPath: .status.bootstrapServers
      name: Bootstrap
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A cluster of Kafka-compatible brokers, spread over zones.
        properties:
          spec:
            description: The cluster that you want.
            properties:
              allowedNamespaces:
                description: Other namespaces whose Topic, ConsumerGroup and User resources may name this cluster. Whoever can create those there can manage any topic or group that has no older resource.
                items:
                  maxLength: 63
                  minLength: 1
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: set
              authorization:
                description: Whether ACLs decide what clients may do. An edit restarts the brokers.
                properties:
                  enabled:
                    description: If true, a client may do only what an ACL allows it. Defaults to false.
                    type: boolean
                  superUsers:
                    description: The names of users that may do everything, without "User:". Clients that do not authenticate are ANONYMOUS.
                    items:
                      maxLength: 128
                      pattern: ^[a-zA-Z0-9][a-zA-Z0-9._@-]*$
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                type: object
                x-kubernetes-validations:
                - message: 'superUsers needs enabled: true'
                  rule: '!has(self.superUsers) || (has(self.enabled) && self.enabled)'
              certificates:
                description: How certificates are issued and renewed. No edit restarts a broker.
                properties:
                  authorityValidity:
                    description: How long the operator's two certificate authorities last. Defaults to 87600h, ten years.
                    maxLength: 24
                    pattern: ^([0-9]{1,6}(ms|s|m|h)){1,3}$
                    type: string
                    x-kubernetes-validations:
                    - message: authorityValidity must be at least 1h; m stands for minutes
                      rule: duration(self) >= duration('1h')
                  brokerSecret:
                    description: A Secret with the tls.crt, tls.key and ca.crt for traffic between brokers and from the operator. Whoever has a certificate from that authority can act as a broker, so use it for nothing else. If left out, the operator runs an authority.
                    properties:
                      name:
                        description: The name of the Secret.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  clientGrace:
                    description: How long clients get to trust a new authority before it is used, and then to replace their certificates before the old one is dropped. Defaults to 720h, 30 days.
                    maxLength: 24
                    pattern: ^([0-9]{1,6}(ms|s|m|h)){1,3}$
                    type: string
                  renewAtPercent:
                    description: How much of its validity a certificate or an authority has used when it is renewed. Defaults to 66.
                    format: int32
                    maximum: 80.0
                    minimum: 10.0
                    type: integer
                  validity:
                    description: How long the certificates of brokers, listeners and users last, though never longer than their authority. Defaults to 8760h, a year.
                    maxLength: 24
                    pattern: ^([0-9]{1,6}(ms|s|m|h)){1,3}$
                    type: string
                    x-kubernetes-validations:
                    - message: validity must be at least 1h; m stands for minutes
                      rule: duration(self) >= duration('1h')
                type: object
              config:
                description: Broker settings under Kafka's names, such as `log.retention.hours`. Numbers and booleans need no quotes. An edit of a dynamic setting applies at once, and any other restarts the brokers. The settings listed here belong to the operator, and are refused.
                maxProperties: 256
                properties:
                  advertised.listeners:
                    description: 'Not allowed here: the operator sets it.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'advertised.listeners cannot be set in spec.config: the operator sets it'
                      reason: FieldValueForbidden
                      rule: 'false'
                  allow.everyone.if.no.acl.found:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'allow.everyone.if.no.acl.found cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  authorizer.class.name:
                    description: 'Not allowed here: use spec.authorization.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'authorizer.class.name cannot be set in spec.config: use spec.authorization'
                      reason: FieldValueForbidden
                      rule: 'false'
                  broker.id:
                    description: 'Not allowed here: the operator sets it.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'broker.id cannot be set in spec.config: the operator sets it'
                      reason: FieldValueForbidden
                      rule: 'false'
                  broker.rack:
                    description: 'Not allowed here: use spec.rack.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'broker.rack cannot be set in spec.config: use spec.rack'
                      reason: FieldValueForbidden
                      rule: 'false'
                  cluster.formation.enable:
                    description: 'Not allowed here: the operator sets it.'
                    type: boolean
                    x-kubernetes-validations:
                    - message: 'cluster.formation.enable cannot be set in spec.config: the operator sets it'
                      reason: FieldValueForbidden
                      rule: 'false'
                  cluster.id:
                    description: 'Not allowed here: the operator sets it.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'cluster.id cannot be set in spec.config: the operator sets it'
                      reason: FieldValueForbidden
                      rule: 'false'
                  controller.listener.names:
                    description: 'Not allowed here: the operator sets it.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'controller.listener.names cannot be set in spec.config: the operator sets it'
                      reason: FieldValueForbidden
                      rule: 'false'
                  controller.quorum.bootstrap.servers:
                    description: 'Not allowed here: the operator sets it.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'controller.quorum.bootstrap.servers cannot be set in spec.config: the operator sets it'
                      reason: FieldValueForbidden
                      rule: 'false'
                  controller.quorum.voters:
                    description: 'Not allowed here: the operator sets it.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'controller.quorum.voters cannot be set in spec.config: the operator sets it'
                      reason: FieldValueForbidden
                      rule: 'false'
                  default.replication.factor:
                    description: 'Not allowed here: use spec.topicDefaults.replicationFactor.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'default.replication.factor cannot be set in spec.config: use spec.topicDefaults.replicationFactor'
                      reason: FieldValueForbidden
                      rule: 'false'
                  delegation.token.secret.key:
                    description: 'Not allowed here: it is a secret, and spec.config is kept in a ConfigMap.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'delegation.token.secret.key cannot be set in spec.config: it is a secret, and spec.config is kept in a ConfigMap'
                      reason: FieldValueForbidden
                      rule: 'false'
                  follower.replication.throttled.rate:
                    description: 'Not allowed here: it belongs to replica moves.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'follower.replication.throttled.rate cannot be set in spec.config: it belongs to replica moves'
                      reason: FieldValueForbidden
                      rule: 'false'
                  inter.broker.listener.name:
                    description: 'Not allowed here: the operator sets it.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'inter.broker.listener.name cannot be set in spec.config: the operator sets it'
                      reason: FieldValueForbidden
                      rule: 'false'
                  leader.replication.throttled.rate:
                    description: 'Not allowed here: it belongs to replica moves.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'leader.replication.throttled.rate cannot be set in spec.config: it belongs to replica moves'
                      reason: FieldValueForbidden
                      rule: 'false'
                  listener.security.protocol.map:
                    description: 'Not allowed here: the operator sets it.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'listener.security.protocol.map cannot be set in spec.config: the operator sets it'
                      reason: FieldValueForbidden
                      rule: 'false'
                  listeners:
                    description: 'Not allowed here: use spec.listeners.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'listeners cannot be set in spec.config: use spec.listeners'
                      reason: FieldValueForbidden
                      rule: 'false'
                  log.dir:
                    description: 'Not allowed here: use spec.storage.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'log.dir cannot be set in spec.config: use spec.storage'
                      reason: FieldValueForbidden
                      rule: 'false'
                  log.dirs:
                    description: 'Not allowed here: use spec.storage.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'log.dirs cannot be set in spec.config: use spec.storage'
                      reason: FieldValueForbidden
                      rule: 'false'
                  metadata.log.dir:
                    description: 'Not allowed here: use spec.storage.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'metadata.log.dir cannot be set in spec.config: use spec.storage'
                      reason: FieldValueForbidden
                      rule: 'false'
                  metrics.listener:
                    description: 'Not allowed here: the operator sets it.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'metrics.listener cannot be set in spec.config: the operator sets it'
                      reason: FieldValueForbidden
                      rule: 'false'
                  min.insync.replicas:
                    description: 'Not allowed here: use spec.topicDefaults.minInSyncReplicas.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'min.insync.replicas cannot be set in spec.config: use spec.topicDefaults.minInSyncReplicas'
                      reason: FieldValueForbidden
                      rule: 'false'
                  node.id:
                    description: 'Not allowed here: the operator sets it.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'node.id cannot be set in spec.config: the operator sets it'
                      reason: FieldValueForbidden
                      rule: 'false'
                  offsets.topic.replication.factor:
                    description: 'Not allowed here: use spec.topicDefaults.replicationFactor.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'offsets.topic.replication.factor cannot be set in spec.config: use spec.topicDefaults.replicationFactor'
                      reason: FieldValueForbidden
                      rule: 'false'
                  principal.builder.class:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'principal.builder.class cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  process.roles:
                    description: 'Not allowed here: the operator sets it.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'process.roles cannot be set in spec.config: the operator sets it'
                      reason: FieldValueForbidden
                      rule: 'false'
                  replica.refill.throttled.rate:
                    description: 'Not allowed here: use spec.rebalance.throttle.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'replica.refill.throttled.rate cannot be set in spec.config: use spec.rebalance.throttle'
                      reason: FieldValueForbidden
                      rule: 'false'
                  sasl.enabled.mechanisms:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'sasl.enabled.mechanisms cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  sasl.jaas.config:
                    description: 'Not allowed here: it is a secret, and spec.config is kept in a ConfigMap.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'sasl.jaas.config cannot be set in spec.config: it is a secret, and spec.config is kept in a ConfigMap'
                      reason: FieldValueForbidden
                      rule: 'false'
                  sasl.mechanism.controller.protocol:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'sasl.mechanism.controller.protocol cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  sasl.mechanism.inter.broker.protocol:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'sasl.mechanism.inter.broker.protocol cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  security.inter.broker.protocol:
                    description: 'Not allowed here: the operator sets it.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'security.inter.broker.protocol cannot be set in spec.config: the operator sets it'
                      reason: FieldValueForbidden
                      rule: 'false'
                  share.coordinator.state.topic.min.isr:
                    description: 'Not allowed here: use spec.topicDefaults.minInSyncReplicas.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'share.coordinator.state.topic.min.isr cannot be set in spec.config: use spec.topicDefaults.minInSyncReplicas'
                      reason: FieldValueForbidden
                      rule: 'false'
                  share.coordinator.state.topic.replication.factor:
                    description: 'Not allowed here: use spec.topicDefaults.replicationFactor.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'share.coordinator.state.topic.replication.factor cannot be set in spec.config: use spec.topicDefaults.replicationFactor'
                      reason: FieldValueForbidden
                      rule: 'false'
                  ssl.client.auth:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'ssl.client.auth cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  ssl.endpoint.identification.algorithm:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'ssl.endpoint.identification.algorithm cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  ssl.key.location:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'ssl.key.location cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  ssl.key.password:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'ssl.key.password cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  ssl.keystore.certificate.chain:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'ssl.keystore.certificate.chain cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  ssl.keystore.key:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'ssl.keystore.key cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  ssl.keystore.location:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'ssl.keystore.location cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  ssl.keystore.password:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'ssl.keystore.password cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  ssl.keystore.type:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'ssl.keystore.type cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  ssl.principal.mapping.rules:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'ssl.principal.mapping.rules cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  ssl.truststore.certificates:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'ssl.truststore.certificates cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  ssl.truststore.location:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'ssl.truststore.location cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  ssl.truststore.password:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'ssl.truststore.password cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  ssl.truststore.type:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'ssl.truststore.type cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  super.users:
                    description: 'Not allowed here: security settings are reserved for the operator.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'super.users cannot be set in spec.config: security settings are reserved for the operator'
                      reason: FieldValueForbidden
                      rule: 'false'
                  transaction.state.log.min.isr:
                    description: 'Not allowed here: use spec.topicDefaults.minInSyncReplicas.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'transaction.state.log.min.isr cannot be set in spec.config: use spec.topicDefaults.minInSyncReplicas'
                      reason: FieldValueForbidden
                      rule: 'false'
                  transaction.state.log.replication.factor:
                    description: 'Not allowed here: use spec.topicDefaults.replicationFactor.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'transaction.state.log.replication.factor cannot be set in spec.config: use spec.topicDefaults.replicationFactor'
                      reason: FieldValueForbidden
                      rule: 'false'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              featureLevel:
                description: The feature level to run at. If left out, it rises to the highest that the image supports once every broker runs that image. It can never fall, and an image that does not support it cannot start. So set it to status.featureLevel before an upgrade that you may want to undo.
                format: int32
                maximum: 32767.0
                minimum: 1.0
                type: integer
              image:
                description: The broker image. If left out, a new cluster takes the operator's default, and a running cluster keeps the image that it runs, even when the operator is upgraded.
                maxLength: 1024
                minLength: 1
                pattern: ^\S+$
                type: string
              imagePullPolicy:
                description: When to pull the broker image. If left out, a new cluster takes the operator's default, and a running cluster keeps the policy that it has.
                enum:
                - Always
                - IfNotPresent
                - Never
                type: string
              imagePullSecrets:
                description: Secrets in this namespace that give access to the broker image.
                items:
                  description: A Secret in the same namespace.
                  properties:
                    name:
                      description: The name of the Secret.
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              listeners:
                description: Where clients connect. If left out, there is one listener inside Kubernetes on port 9092, with no TLS and no authentication. An edit restarts the brokers that it concerns.
                items:
                  properties:
                    advertisedHost:
                      description: The host that each broker gives to clients, in which {id} is its node id and {pod} its pod's name. Defaults to its name in Kubernetes, its node's address, or its load balancer's.
                      maxLength: 253
                      pattern: ^([a-zA-Z0-9.:-]|[{](id|pod)[}])+$
                      type: string
                    allowFrom:
                      description: Who may connect, under spec.networkPolicy. Defaults to anyone.
                      items:
                        description: NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain combinations of fields are allowed
                        properties:
                          ipBlock:
                            description: ipBlock defines policy on a particular IPBlock. If this field is set then neither of the other fields can be.
                            properties:
                              cidr:
                                description: cidr is a string representing the IPBlock Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                type: string
                              except:
                                description: except is a slice of CIDRs that should not be included within an IPBlock Valid examples are "192.168.1.0/24" or "2001:db8::/64" Except values will be rejected if they are outside the cidr range
                                items:
                                  type: string
                                type: array
                            required:
                            - cidr
                            type: object
                          namespaceSelector:
                            description: namespaceSelector selects namespaces using cluster-scoped labels. This field follows standard label selector semantics; if present but empty, it selects all namespaces. If podSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the namespaces selected by namespaceSelector. Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                            properties:
                              matchExpressions:
                                description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                                items:
                                  description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                  properties:
                                    key:
                                      description: key is the label key that the selector applies to.
                                      type: string
                                    operator:
                                      description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                      type: string
                                    values:
                                      description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                      items:
                                        type: string
                                      type: array
                                  required:
                                  - key
                                  - operator
                                  type: object
                                type: array
                              matchLabels:
                                additionalProperties:
                                  type: string
                                description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                                type: object
                            type: object
                          podSelector:
                            description: podSelector is a label selector which selects pods. This field follows standard label selector semantics; if present but empty, it selects all pods. If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the Namespaces selected by NamespaceSelector. Otherwise it selects the pods matching podSelector in the policy's own namespace.
                            properties:
                              matchExpressions:
                                description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                                items:
                                  description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                  properties:
                                    key:
                                      description: key is the label key that the selector applies to.
                                      type: string
                                    operator:
                                      description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                      type: string
                                    values:
                                      description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                      items:
                                        type: string
                                      type: array
                                  required:
                                  - key
                                  - operator
                                  type: object
                                type: array
                              matchLabels:
                                additionalProperties:
                                  type: string
                                description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                                type: object
                            type: object
                        type: object
                      maxItems: 64
                      type: array
                    allowPlain:
                      description: With Scram and tls, also takes the same passwords by the mechanism PLAIN.
                      type: boolean
                    alternativeNames:
                      description: More host names and addresses for the certificate that the operator issues.
                      items:
                        maxLength: 253
                        pattern: ^([*][.])?[a-zA-Z0-9.:-]+$
                        type: string
                      maxItems: 64
                      type: array
                    authentication:
                      description: 'How clients prove who they are: None, Scram (a password) or Certificate. An Internal listener defaults to None, and the other types must say.'
                      enum:
                      - None
                      - Scram
                      - Certificate
                      type: string
                    bootstrapHost:
                      description: The host to bootstrap from, for the status and the certificate.
                      maxLength: 253
                      pattern: ^[a-zA-Z0-9.:-]+$
                      type: string
                    brokers:
                      description: The addresses of single brokers. They win over advertisedHost.
                      items:
                        properties:
                          host:
                            description: The host that it gives to clients.
                            maxLength: 253
                            pattern: ^[a-zA-Z0-9.:-]+$
                            type: string
                          id:
                            description: The node id, which ends the name of the broker's pod.
                            format: int32
                            minimum: 0.0
                            type: integer
                          port:
                            description: The port that it gives to clients. Defaults to its node port, or else to the listener's.
                            format: int32
                            maximum: 65535.0
                            minimum: 1.0
                            type: integer
                        required:
                        - id
                        type: object
                      maxItems: 1000
                      type: array
                      x-kubernetes-list-map-keys:
                      - id
                      x-kubernetes-list-type: map
                    certificateSecret:
                      description: A Secret with the tls.crt and tls.key to present, and optionally the ca.crt that clients should trust. If left out, the operator issues the certificate.
                      properties:
                        name:
                          description: The name of the Secret.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    name:
                      description: Up to 12 lower-case letters and digits. It is part of the names of its Services.
                      maxLength: 12
                      minLength: 1
                      pattern: ^[a-z][a-z0-9]*$
                      type: string
                    port:
                      description: The port that the brokers listen on, and that of the Services.
                      format: int32
                      maximum: 65535.0
                      minimum: 1024.0
                      type: integer
                    service:
                      description: The Services of a NodePort or LoadBalancer listener.
                      properties:
                        annotations:
                          additionalProperties:
                            type: string
                          description: Annotations for each Service. In a value, {id} is the broker's node id, or "bootstrap".
                          maxProperties: 64
                          type: object
                        externalTrafficPolicy:
                          description: Cluster (the default), or Local, which lets brokers see their clients' addresses.
                          enum:
                          - Cluster
                          - Local
                          type: string
                        loadBalancerClass:
                          description: The class of the load balancers. Kubernetes refuses to change it.
                          maxLength: 317
                          minLength: 1
                          type: string
                        loadBalancerSourceRanges:
                          description: The networks that the load balancers let in, such as 192.0.2.0/24.
                          items:
                            maxLength: 64
                            type: string
                          maxItems: 256
                          type: array
                        nodePorts:
                          additionalProperties:
                            format: int32
                            type: integer
                          description: Fixed node ports, by node id or "bootstrap". Kubernetes chooses the others.
                          maxProperties: 1001
                          type: object
                      type: object
                    tls:
                      description: Whether connections are encrypted. Defaults to false.
                      type: boolean
                    type:
                      description: Internal (the default) is for clients inside Kubernetes. NodePort and LoadBalancer make a Service of that type for each broker, and one to bootstrap from.
                      enum:
                      - Internal
                      - NodePort
                      - LoadBalancer
                      type: string
                  required:
                  - name
                  - port
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .name
                    message: the names controller, metrics, operator and replication belong to the operator
                    rule: '!(self.name in [''controller'', ''metrics'', ''operator'', ''replication''])'
                  - fieldPath: .port
                    message: the ports 9090, 9091, 9093 and 9404 belong to the operator
                    rule: '!(self.port in [9090, 9091, 9093, 9404])'
                  - fieldPath: .authentication
                    message: a NodePort or LoadBalancer listener must set authentication, if only to None
                    rule: '(has(self.type) ? self.type : ''Internal'') == ''Internal'' || has(self.authentication)'
                  - fieldPath: .tls
                    message: 'authentication: Certificate, certificateSecret and alternativeNames need tls'
                    rule: '(has(self.tls) && self.tls) || ((has(self.authentication) ? self.authentication : ''None'') != ''Certificate'' && !has(self.certificateSecret) && !has(self.alternativeNames))'
                  - fieldPath: .allowPlain
                    message: 'allowPlain needs tls and authentication: Scram'
                    rule: '!(has(self.allowPlain) ? self.allowPlain : false) || ((has(self.tls) && self.tls) && (has(self.authentication) ? self.authentication : ''None'') == ''Scram'')'
                  - fieldPath: .alternativeNames
                    message: alternativeNames cannot be added to the certificate in certificateSecret
                    rule: '!has(self.certificateSecret) || !has(self.alternativeNames)'
                  - fieldPath: .service
                    message: service needs the type NodePort or LoadBalancer
                    rule: '!has(self.service) || (has(self.type) ? self.type : ''Internal'') != ''Internal'''
                  - fieldPath: .service
                    message: loadBalancerClass and loadBalancerSourceRanges need the type LoadBalancer
                    rule: '!has(self.service) || (has(self.type) ? self.type : ''Internal'') == ''LoadBalancer'' || (!has(self.service.loadBalancerClass) && !has(self.service.loadBalancerSourceRanges))'
                maxItems: 8
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: two listeners have the same port
                  rule: self.all(one, self.exists_one(other, other.port == one.port))
              networkPolicy:
                description: A NetworkPolicy for the brokers.
                properties:
                  enabled:
                    description: If true, a NetworkPolicy lets only brokers and the operator reach their own ports, and only each listener's allowFrom reach that listener. Defaults to false.
                    type: boolean
                  metricsFrom:
                    description: Who may read the brokers' metrics. Defaults to anyone.
                    items:
                      description: NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain combinations of fields are allowed
                      properties:
                        ipBlock:
                          description: ipBlock defines policy on a particular IPBlock. If this field is set then neither of the other fields can be.
                          properties:
                            cidr:
                              description: cidr is a string representing the IPBlock Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                              type: string
                            except:
                              description: except is a slice of CIDRs that should not be included within an IPBlock Valid examples are "192.168.1.0/24" or "2001:db8::/64" Except values will be rejected if they are outside the cidr range
                              items:
                                type: string
                              type: array
                          required:
                          - cidr
                          type: object
                        namespaceSelector:
                          description: namespaceSelector selects namespaces using cluster-scoped labels. This field follows standard label selector semantics; if present but empty, it selects all namespaces. If podSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the namespaces selected by namespaceSelector. Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                              items:
                                description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                        podSelector:
                          description: podSelector is a label selector which selects pods. This field follows standard label selector semantics; if present but empty, it selects all pods. If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the Namespaces selected by NamespaceSelector. Otherwise it selects the pods matching podSelector in the policy's own namespace.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                              items:
                                description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                      type: object
                    maxItems: 64
                    type: array
                type: object
                x-kubernetes-validations:
                - message: 'metricsFrom needs enabled: true'
                  rule: '!has(self.metricsFrom) || (has(self.enabled) && self.enabled)'
              pod:
                description: Where the brokers' pods run, and what is added to them. An edit restarts the brokers.
                properties:
                  affinity:
                    description: Added to the operator's own rules, which keep a broker in its zone and prefer a node that has no other broker of the cluster.
                    properties:
                      nodeAffinity:
                        description: Describes node affinity scheduling rules for the pod.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: The scheduler will prefer to schedule pods to nodes that satisfy the affinity expressions specified by this field, but it may choose a node that violates one or more of the expressions. The node that is most preferred is the one with the greatest sum of weights, i.e. for each node that meets all of the scheduling requirements (resource request, requiredDuringScheduling affinity expressions, etc.), compute a sum by iterating through the elements of this field and adding "weight" to the sum if the node matches the corresponding matchExpressions; the node(s) with the highest sum are the most preferred.
                            items:
                              description: An empty preferred scheduling term matches all objects with implicit weight 0 (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is also a no-op).
                              properties:
                                preference:
                                  description: A node selector term, associated with the corresponding weight.
                                  properties:
                                    matchExpressions:
                                      description: A list of node selector requirements by node's labels.
                                      items:
                                        description: A node selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: Represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: An array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. If the operator is Gt or Lt, the values array must have a single element, which will be interpreted as an integer. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      description: A list of node selector requirements by node's fields.
                                      items:
                                        description: A node selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: Represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: An array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. If the operator is Gt or Lt, the values array must have a single element, which will be interpreted as an integer. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                weight:
                                  description: Weight associated with matching the corresponding nodeSelectorTerm, in the range 1-100.
                                  format: int32
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: If the affinity requirements specified by this field are not met at scheduling time, the pod will not be scheduled onto the node. If the affinity requirements specified by this field cease to be met at some point during pod execution (e.g. due to an update), the system may or may not try to eventually evict the pod from its node.
                            properties:
                              nodeSelectorTerms:
                                description: Required. A list of node selector terms. The terms are ORed.
                                items:
                                  description: A null or empty node selector term matches no objects. The requirements of them are ANDed. The TopologySelectorTerm type implements a subset of the NodeSelectorTerm.
                                  properties:
                                    matchExpressions:
                                      description: A list of node selector requirements by node's labels.
                                      items:
                                        description: A node selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: Represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: An array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. If the operator is Gt or Lt, the values array must have a single element, which will be interpreted as an integer. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      description: A list of node selector requirements by node's fields.
                                      items:
                                        description: A node selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: Represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: An array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. If the operator is Gt or Lt, the values array must have a single element, which will be interpreted as an integer. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                type: array
                            required:
                            - nodeSelectorTerms
                            type: object
                        type: object
                      podAffinity:
                        description: Describes pod affinity scheduling rules (e.g. co-locate this pod in the same node, zone, etc. as some other pod(s)).
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: The scheduler will prefer to schedule pods to nodes that satisfy the affinity expressions specified by this field, but it may choose a node that violates one or more of the expressions. The node that is most preferred is the one with the greatest sum of weights, i.e. for each node that meets all of the scheduling requirements (resource request, requiredDuringScheduling affinity expressions, etc.), compute a sum by iterating through the elements of this field and adding "weight" to the sum if the node has pods which matches the corresponding podAffinityTerm; the node(s) with the highest sum are the most preferred.
                            items:
                              description: The weights of all of the matched WeightedPodAffinityTerm fields are added per-node to find the most preferred node(s)
                              properties:
                                podAffinityTerm:
                                  description: Required. A pod affinity term, associated with the corresponding weight.
                                  properties:
                                    labelSelector:
                                      description: A label query over a set of resources, in this case pods. If it's null, this PodAffinityTerm matches with no Pods.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                                          items:
                                            description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      description: MatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration. The keys are used to lookup values from the incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)` to select the group of existing pods which pods will be taken into consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod labels will be ignored. The default value is empty. The same key is forbidden to exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      description: MismatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration. The keys are used to lookup values from the incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)` to select the group of existing pods which pods will be taken into consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod labels will be ignored. The default value is empty. The same key is forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      description: A label query over the set of namespaces that the term applies to. The term is applied to the union of the namespaces selected by this field and the ones listed in the namespaces field. null selector and null or empty namespaces list means "this pod's namespace". An empty selector ({}) matches all namespaces.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                                          items:
                                            description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                                          type: object
                                      type: object
                                    namespaces:
                                      description: namespaces specifies a static list of namespace names that the term applies to. The term is applied to the union of the namespaces listed in this field and the ones selected by namespaceSelector. null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      description: This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching the labelSelector in the specified namespaces, where co-located is defined as running on a node whose value of the label with key topologyKey matches that of any node on which any of the selected pods is running. Empty topologyKey is not allowed.
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  description: weight associated with matching the corresponding podAffinityTerm, in the range 1-100.
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: If the affinity requirements specified by this field are not met at scheduling time, the pod will not be scheduled onto the node. If the affinity requirements specified by this field cease to be met at some point during pod execution (e.g. due to a pod label update), the system may or may not try to eventually evict the pod from its node. When there are multiple elements, the lists of nodes corresponding to each podAffinityTerm are intersected, i.e. all terms must be satisfied.
                            items:
                              description: Defines a set of pods (namely those matching the labelSelector relative to the given namespace(s)) that this pod should be co-located (affinity) or not co-located (anti-affinity) with, where co-located is defined as running on a node whose value of the label with key <topologyKey> matches that of any node on which a pod of the set of pods is running
                              properties:
                                labelSelector:
                                  description: A label query over a set of resources, in this case pods. If it's null, this PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                                      items:
                                        description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: MatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration. The keys are used to lookup values from the incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)` to select the group of existing pods which pods will be taken into consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod labels will be ignored. The default value is empty. The same key is forbidden to exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  description: MismatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration. The keys are used to lookup values from the incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)` to select the group of existing pods which pods will be taken into consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod labels will be ignored. The default value is empty. The same key is forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  description: A label query over the set of namespaces that the term applies to. The term is applied to the union of the namespaces selected by this field and the ones listed in the namespaces field. null selector and null or empty namespaces list means "this pod's namespace". An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                                      items:
                                        description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                namespaces:
                                  description: namespaces specifies a static list of namespace names that the term applies to. The term is applied to the union of the namespaces listed in this field and the ones selected by namespaceSelector. null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  description: This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching the labelSelector in the specified namespaces, where co-located is defined as running on a node whose value of the label with key topologyKey matches that of any node on which any of the selected pods is running. Empty topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                      podAntiAffinity:
                        description: Describes pod anti-affinity scheduling rules (e.g. avoid putting this pod in the same node, zone, etc. as some other pod(s)).
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: The scheduler will prefer to schedule pods to nodes that satisfy the anti-affinity expressions specified by this field, but it may choose a node that violates one or more of the expressions. The node that is most preferred is the one with the greatest sum of weights, i.e. for each node that meets all of the scheduling requirements (resource request, requiredDuringScheduling anti-affinity expressions, etc.), compute a sum by iterating through the elements of this field and adding "weight" to the sum if the node has pods which matches the corresponding podAffinityTerm; the node(s) with the highest sum are the most preferred.
                            items:
                              description: The weights of all of the matched WeightedPodAffinityTerm fields are added per-node to find the most preferred node(s)
                              properties:
                                podAffinityTerm:
                                  description: Required. A pod affinity term, associated with the corresponding weight.
                                  properties:
                                    labelSelector:
                                      description: A label query over a set of resources, in this case pods. If it's null, this PodAffinityTerm matches with no Pods.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                                          items:
                                            description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      description: MatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration. The keys are used to lookup values from the incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)` to select the group of existing pods which pods will be taken into consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod labels will be ignored. The default value is empty. The same key is forbidden to exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      description: MismatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration. The keys are used to lookup values from the incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)` to select the group of existing pods which pods will be taken into consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod labels will be ignored. The default value is empty. The same key is forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      description: A label query over the set of namespaces that the term applies to. The term is applied to the union of the namespaces selected by this field and the ones listed in the namespaces field. null selector and null or empty namespaces list means "this pod's namespace". An empty selector ({}) matches all namespaces.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                                          items:
                                            description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                                          type: object
                                      type: object
                                    namespaces:
                                      description: namespaces specifies a static list of namespace names that the term applies to. The term is applied to the union of the namespaces listed in this field and the ones selected by namespaceSelector. null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      description: This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching the labelSelector in the specified namespaces, where co-located is defined as running on a node whose value of the label with key topologyKey matches that of any node on which any of the selected pods is running. Empty topologyKey is not allowed.
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  description: weight associated with matching the corresponding podAffinityTerm, in the range 1-100.
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: If the anti-affinity requirements specified by this field are not met at scheduling time, the pod will not be scheduled onto the node. If the anti-affinity requirements specified by this field cease to be met at some point during pod execution (e.g. due to a pod label update), the system may or may not try to eventually evict the pod from its node. When there are multiple elements, the lists of nodes corresponding to each podAffinityTerm are intersected, i.e. all terms must be satisfied.
                            items:
                              description: Defines a set of pods (namely those matching the labelSelector relative to the given namespace(s)) that this pod should be co-located (affinity) or not co-located (anti-affinity) with, where co-located is defined as running on a node whose value of the label with key <topologyKey> matches that of any node on which a pod of the set of pods is running
                              properties:
                                labelSelector:
                                  description: A label query over a set of resources, in this case pods. If it's null, this PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                                      items:
                                        description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: MatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration. The keys are used to lookup values from the incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)` to select the group of existing pods which pods will be taken into consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod labels will be ignored. The default value is empty. The same key is forbidden to exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  description: MismatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration. The keys are used to lookup values from the incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)` to select the group of existing pods which pods will be taken into consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod labels will be ignored. The default value is empty. The same key is forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  description: A label query over the set of namespaces that the term applies to. The term is applied to the union of the namespaces selected by this field and the ones listed in the namespaces field. null selector and null or empty namespaces list means "this pod's namespace". An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                                      items:
                                        description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                namespaces:
                                  description: namespaces specifies a static list of namespace names that the term applies to. The term is applied to the union of the namespaces listed in this field and the ones selected by namespaceSelector. null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  description: This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching the labelSelector in the specified namespaces, where co-located is defined as running on a node whose value of the label with key topologyKey matches that of any node on which any of the selected pods is running. Empty topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                    type: object
                  annotations:
                    additionalProperties:
                      type: string
                    description: More annotations. Those that begin with klamm.dev/ belong to the operator.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: the annotations under klamm.dev/ belong to the operator
                      rule: self.all(key, !key.startsWith('klamm.dev/'))
                  env:
                    description: More variables for the broker, such as KLAMM_LOG. Broker settings go in spec.config, so names that begin with KAFKA_ are refused.
                    items:
                      description: EnvVar represents an environment variable present in a Container.
                      properties:
                        name:
                          description: Name of the environment variable. Must be a C_IDENTIFIER.
                          type: string
                        value:
                          description: 'Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. "$$(VAR_NAME)" will produce the string literal "$(VAR_NAME)". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to "".'
                          type: string
                        valueFrom:
                          description: Source for the environment variable's value. Cannot be used if value is not empty.
                          properties:
                            configMapKeyRef:
                              description: Selects a key of a ConfigMap.
                              properties:
                                key:
                                  description: The key to select.
                                  type: string
                                name:
                                  description: 'Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                                  type: string
                                optional:
                                  description: Specify whether the ConfigMap or its key must be defined
                                  type: boolean
                              required:
                              - key
                              - name
                              type: object
                            fieldRef:
                              description: 'Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels[''<KEY>'']`, `metadata.annotations[''<KEY>'']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs.'
                              properties:
                                apiVersion:
                                  description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                  type: string
                                fieldPath:
                                  description: Path of the field to select in the specified API version.
                                  type: string
                              required:
                              - fieldPath
                              type: object
                            resourceFieldRef:
                              description: 'Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported.'
                              properties:
                                containerName:
                                  description: 'Container name: required for volumes, optional for env vars'
                                  type: string
                                divisor:
                                  description: Specifies the output format of the exposed resources, defaults to "1"
                                  x-kubernetes-int-or-string: true
                                resource:
                                  description: 'Required: resource to select'
                                  type: string
                              required:
                              - resource
                              type: object
                            secretKeyRef:
                              description: Selects a key of a secret in the pod's namespace
                              properties:
                                key:
                                  description: The key of the secret to select from. Must be a valid secret key.
                                  type: string
                                name:
                                  description: 'Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                                  type: string
                                optional:
                                  description: Specify whether the Secret or its key must be defined
                                  type: boolean
                              required:
                              - key
                              - name
                              type: object
                          type: object
                      required:
                      - name
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                    x-kubernetes-validations:
                    - message: KLAMM_NODE_IP, POD_NAME and KAFKA_* belong to the operator; put settings in spec.config
                      rule: self.all(it, !it.name.startsWith('KAFKA_') && !(it.name in ['POD_NAME', 'KLAMM_NODE_IP']))
                  labels:
                    additionalProperties:
                      type: string
                    description: More labels. Those that begin with klamm.dev/, and the name, instance, component and managed-by of app.kubernetes.io, belong to the operator.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: the labels under klamm.dev/, and app.kubernetes.io/name, instance, component and managed-by, belong to the operator
                      rule: self.all(key, !key.startsWith('klamm.dev/')) && !('app.kubernetes.io/name' in self) && !('app.kubernetes.io/instance' in self) && !('app.kubernetes.io/component' in self) && !('app.kubernetes.io/managed-by' in self)
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: The labels that a node must have.
                    type: object
                  priorityClassName:
                    description: The name of a PriorityClass.
                    maxLength: 253
                    minLength: 1
                    type: string
                  tolerations:
                    description: The taints that brokers tolerate.
                    items:
                      description: The pod this Toleration is attached to tolerates any taint that matches the triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: Effect indicates the taint effect to match. Empty means match all taint effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: Key is the taint key that the toleration applies to. Empty means match all taint keys. If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                          type: string
                        operator:
                          description: Operator represents a key's relationship to the value. Valid operators are Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so that a pod can tolerate all taints of a particular category.
                          type: string
                        tolerationSeconds:
                          description: TolerationSeconds represents the period of time the toleration (which must be of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default, it is not set, which means tolerate the taint forever (do not evict). Zero and negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: Value is the taint value the toleration matches to. If the operator is Exists, the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    maxItems: 64
                    type: array
                type: object
              rack:
                description: How brokers are spread over failure zones. A broker's zone is its `broker.rack`.
                properties:
                  topologyKey:
                    description: The node label whose value is the zone. Defaults to topology.kubernetes.io/zone; if no node has that label, brokers have no rack. It cannot be changed.
                    maxLength: 317
                    minLength: 1
                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    type: string
                  zones:
                    description: The zones to run in. If left out, they are discovered once, from the nodes that can take a broker when the cluster is created. Adding or removing one moves data.
                    items:
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: set
                type: object
              rebalance:
                description: How data moves when brokers, zones or replication factors change.
                properties:
                  auto:
                    description: 'Whether the operator starts moves. Defaults to true. If false, status.rebalance shows the plan, and whatever needs data to move waits: scale-in, and changes of a replication factor.'
                    type: boolean
                  throttle:
                    description: The bytes a second that moves may copy into or out of any one broker, and at which a replaced disk is filled. Defaults to 50Mi. An edit also applies to what is under way.
                    maxLength: 32
                    minimum: 0.0
                    pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                type: object
              replicas:
                description: The number of brokers. `kubectl scale` sets it too. The data follows, as `rebalance` says.
                format: int32
                maximum: 1000.0
                minimum: 1.0
                type: integer
              resources:
                description: CPU and memory for each broker. If left out, a broker requests 100m of CPU and 256Mi of memory, and has no limits.
                properties:
                  limits:
                    description: The most that a broker may use, by resource name.
                    properties:
                      cpu:
                        description: Cores, such as 2, 0.5 or 500m.
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                        x-kubernetes-preserve-unknown-fields: true
                      ephemeral-storage:
                        description: Bytes, such as 512Mi or 500M.
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: ephemeral-storage must be at least 1Mi; check its unit
                          rule: '!quantity(string(self)).isLessThan(quantity(''1Mi''))'
                      memory:
                        description: Bytes, such as 512Mi or 500M.
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: memory must be at least 1Mi; check its unit
                          rule: '!quantity(string(self)).isLessThan(quantity(''1Mi''))'
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  requests:
                    description: What the scheduler sets aside for a broker, by resource name, such as `cpu` or `memory`.
                    properties:
                      cpu:
                        description: Cores, such as 2, 0.5 or 500m.
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                        x-kubernetes-preserve-unknown-fields: true
                      ephemeral-storage:
                        description: Bytes, such as 512Mi or 500M.
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: ephemeral-storage must be at least 1Mi; check its unit
                          rule: '!quantity(string(self)).isLessThan(quantity(''1Mi''))'
                      memory:
                        description: Bytes, such as 512Mi or 500M.
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: memory must be at least 1Mi; check its unit
                          rule: '!quantity(string(self)).isLessThan(quantity(''1Mi''))'
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              roll:
                description: How brokers restart for an edit or an upgrade.
                properties:
                  by:
                    description: Broker, the default, restarts one broker at a time. Zone restarts all the brokers of a zone at once, if every partition and the quorum can spare them, and otherwise one at a time.
                    enum:
                    - Broker
                    - Zone
                    type: string
                type: object
              storage:
                description: The persistent volume of each broker.
                properties:
                  className:
                    description: The StorageClass of the volumes. Defaults to Kubernetes' default class. It cannot be changed once the cluster has formed.
                    maxLength: 253
                    type: string
                  deleteClaims:
                    description: 'Whether deleting this resource also deletes its claims, and with them all data. Defaults to false: the claims stay, and a new KafkaCluster of the same name finds them again.'
                    type: boolean
                  size:
                    description: The size of each volume. Defaults to 10Gi. Raising it grows the claims, if their StorageClass allows that. It cannot be lowered.
                    maxLength: 32
                    minimum: 0.0
                    pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                type: object
              topicDefaults:
                description: Replication for topics that do not choose their own, the internal topics included.
                properties:
                  minInSyncReplicas:
                    description: The number of copies that must be in sync for a write with acks=all to succeed. Defaults to 2 with three copies or more, and otherwise to 1.
                    format: int32
                    maximum: 1000.0
                    minimum: 1.0
                    type: integer
                  replicationFactor:
                    description: 'The number of copies of each partition of a new topic. Defaults to 3, or to the number of brokers if that is lower. Scale-in never lowers it: below three brokers, set it.'
                    format: int32
                    maximum: 1000.0
                    minimum: 1.0
                    type: integer
                type: object
            required:
            - replicas
            type: object
            x-kubernetes-validations:
            - fieldPath: .topicDefaults.replicationFactor
              message: topicDefaults.replicationFactor cannot be above replicas
              rule: '(has(self.topicDefaults) && has(self.topicDefaults.replicationFactor) ? self.topicDefaults.replicationFactor : 1) <= self.replicas'
            - fieldPath: .topicDefaults.minInSyncReplicas
              message: topicDefaults.minInSyncReplicas cannot be above topicDefaults.replicationFactor, which defaults to the lower of 3 and replicas
              rule: '(has(self.topicDefaults) && has(self.topicDefaults.minInSyncReplicas) ? self.topicDefaults.minInSyncReplicas : 1) <= (has(self.topicDefaults) && has(self.topicDefaults.replicationFactor) ? self.topicDefaults.replicationFactor : (self.replicas < 3 ? self.replicas : 3))'
            - fieldPath: .listeners
              message: a listener's allowFrom needs networkPolicy.enabled
              rule: '(has(self.networkPolicy) && has(self.networkPolicy.enabled) ? self.networkPolicy.enabled : false) || !has(self.listeners) || self.listeners.all(it, !has(it.allowFrom))'
            - fieldPath: .storage.size
              message: storage.size must be at least 1Mi; check its unit
              rule: '!quantity(string((has(self.storage) && has(self.storage.size) ? self.storage.size : ''10Gi''))).isLessThan(quantity(''1Mi''))'
            - fieldPath: .storage.size
              message: storage.size cannot be lowered (left out, it is 10Gi)
              rule: '!quantity(string((has(self.storage) && has(self.storage.size) ? self.storage.size : ''10Gi''))).isLessThan(quantity(string((has(oldSelf.storage) && has(oldSelf.storage.size) ? oldSelf.storage.size : ''10Gi''))))'
            - fieldPath: .rebalance.throttle
              message: rebalance.throttle must be at least 1Ki (bytes a second); check its unit
              rule: '!quantity(string((has(self.rebalance) && has(self.rebalance.throttle) ? self.rebalance.throttle : ''50Mi''))).isLessThan(quantity(''1Ki''))'
            - fieldPath: .rack.topologyKey
              message: rack.topologyKey cannot be changed
              rule: '(has(self.rack) && has(self.rack.topologyKey) ? self.rack.topologyKey : ''topology.kubernetes.io/zone'') == (has(oldSelf.rack) && has(oldSelf.rack.topologyKey) ? oldSelf.rack.topologyKey : ''topology.kubernetes.io/zone'')'
          status:
            description: The cluster as the operator last saw it.
            properties:
              bootstrapServers:
                description: 'The address that clients inside Kubernetes use as `bootstrap.servers`: that of the first Internal listener.'
                type: string
              certificates:
                description: When certificates expire, and how far a renewal has come.
                properties:
                  brokersAuthority:
                    description: The authority for traffic between brokers and from the operator.
                    properties:
                      expiryTime:
                        description: When the newest authority expires.
                        format: date-time
                        type: string
                      phase:
                        description: 'Steady, or in a renewal: Introducing while the new authority is trusted but not yet used, and then Retiring until the old one is dropped.'
                        enum:
                        - Steady
                        - Introducing
                        - Retiring
                        type: string
                      waitingFor:
                        description: What has to happen before the renewal goes on.
                        type: string
                    required:
                    - phase
                    type: object
                  clientsAuthority:
                    description: The authority for listeners and users.
                    properties:
                      expiryTime:
                        description: When the newest authority expires.
                        format: date-time
                        type: string
                      phase:
                        description: 'Steady, or in a renewal: Introducing while the new authority is trusted but not yet used, and then Retiring until the old one is dropped.'
                        enum:
                        - Steady
                        - Introducing
                        - Retiring
                        type: string
                      waitingFor:
                        description: What has to happen before the renewal goes on.
                        type: string
                    required:
                    - phase
                    type: object
                  expiryTime:
                    description: When the first of the certificates that the brokers present expires.
                    format: date-time
                    type: string
                  renewedFor:
                    description: The last value of the annotation klamm.dev/renew-certificates for which both authorities have been replaced, and the old ones dropped.
                    type: string
                required:
                - brokersAuthority
                - clientsAuthority
                type: object
              clusterId:
                description: Kafka's cluster id, once the cluster has formed.
                type: string
              conditions:
                description: 'Ready: the spec is in force and every broker is up. Available: clients can use the cluster. EvictionAllowed: a node drain may evict a broker. StorageGrowthPending: the claims that it names are below storage.size, which alone leaves Ready true. Rebalancing: partitions are moving.'
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed. If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              featureLevel:
                description: The finalized feature level. Only images that support it can run.
                format: int32
                type: integer
              listeners:
                description: The listeners that the brokers have or are restarting for, each with its address.
                items:
                  properties:
                    authentication:
                      description: How clients prove who they are.
                      enum:
                      - None
                      - Scram
                      - Certificate
                      type: string
                    bootstrapServers:
                      description: What its clients use as `bootstrap.servers`, once that is known.
                      type: string
                    name:
                      description: The name of the listener.
                      type: string
                    tls:
                      description: Whether connections are encrypted.
                      type: boolean
                    type:
                      description: Internal, NodePort or LoadBalancer.
                      enum:
                      - Internal
                      - NodePort
                      - LoadBalancer
                      type: string
                  required:
                  - authentication
                  - name
                  - tls
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                type: integer
              readyReplicas:
                description: The number of brokers whose pod is ready.
                format: int32
                type: integer
              rebalance:
                description: The moves of data that run or are planned. Left out if there are none.
                properties:
                  bytesLeft:
                    description: The bytes that are yet to be copied, once they have been measured.
                    format: int64
                    type: integer
                  bytesPerSecond:
                    description: The rate of copying in the whole cluster, over the last 10 seconds.
                    format: int64
                    type: integer
                  measuredTime:
                    description: When these figures were read. They are written at most every 10 seconds.
                    format: date-time
                    type: string
                  obstacle:
                    description: What else keeps moves from going on, such as a broker that is down.
                    type: string
                  outpaced:
                    description: Whether producers write to the moving partitions at least as fast as they are copied, so that the moves can never finish.
                    type: boolean
                  partitionsLeft:
                    description: The partitions that move now or are yet to.
                    format: int32
                    type: integer
                  plan:
                    description: The 20 largest moves of a plan that has not been started.
                    items:
                      properties:
                        bytes:
                          description: The bytes that would be copied.
                          format: int64
                          type: integer
                        from:
                          description: The node ids of its replicas now.
                          items:
                            format: int32
                            type: integer
                          type: array
                        partition:
                          description: The index of the partition.
                          format: int32
                          type: integer
                        to:
                          description: Those after the move.
                          items:
                            format: int32
                            type: integer
                          type: array
                        topic:
                          description: The name of the topic in Kafka.
                          type: string
                      required:
                      - bytes
                      - from
                      - partition
                      - to
                      - topic
                      type: object
                    type: array
                  secondsLeft:
                    description: The estimated time to the end, from measuredTime. Left out if there is no telling.
                    format: int64
                    type: integer
                  state:
                    description: Running, whoever started the moves, or Planned if they wait for rebalance.auto.
                    enum:
                    - Running
                    - Planned
                    type: string
                  throttle:
                    description: The throttle in force, in bytes a second for each broker. Left out if there is none.
                    format: int64
                    type: integer
                required:
                - partitionsLeft
                - state
                type: object
              replicas:
                description: The number of brokers that the cluster has, up or not.
                format: int32
                type: integer
              restartedFor:
                description: The last value of the annotation klamm.dev/restart for which every broker has restarted.
                type: string
              roll:
                description: The restart of brokers, or the replacement of a disk, that is under way. Left out at rest.
                properties:
                  blockingPartitions:
                    description: The partitions that hold the roll up, as topic-index, up to 20.
                    items:
                      type: string
                    type: array
                  pods:
                    description: The pods that restart next, up to 20. Left out once the last has restarted.
                    items:
                      type: string
                    type: array
                  podsLeft:
                    description: The pods that have yet to restart, those in `pods` included.
                    format: int32
                    type: integer
                  reason:
                    description: Why they restart.
                    type: string
                  waitingFor:
                    description: What has to happen before the roll goes on.
                    type: string
                required:
                - podsLeft
                - reason
                - waitingFor
                type: object
              selector:
                description: The label selector of the broker pods.
                type: string
              topicDefaults:
                description: The topic defaults that are in force. They rise only once the brokers and copies are there.
                properties:
                  minInSyncReplicas:
                    description: The minimum of in-sync replicas for a topic that sets none.
                    format: int32
                    type: integer
                  replicationFactor:
                    description: The number of copies of each partition of a new topic.
                    format: int32
                    type: integer
                required:
                - minInSyncReplicas
                - replicationFactor
                type: object
              zones:
                description: The zones of the cluster. Empty if brokers have no rack.
                items:
                  properties:
                    name:
                      description: The name of the zone, which is the `broker.rack` of its brokers.
                      type: string
                    readyReplicas:
                      description: The number of them whose pod is ready.
                      format: int32
                      type: integer
                    replicas:
                      description: The number of brokers in this zone.
                      format: int32
                      type: integer
                  required:
                  - name
                  - readyReplicas
                  - replicas
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        title: KafkaCluster
        type: object
        x-kubernetes-validations:
        - message: metadata.name must start with a letter, and have at most 40 lower-case letters, digits and hyphens
          rule: size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
        - fieldPath: .spec.storage.className
          message: storage.className cannot be changed once the cluster has formed
          rule: '!has(oldSelf.status) || !has(oldSelf.status.clusterId) || (has(self.spec.storage) && has(self.spec.storage.className) ? self.spec.storage.className : ''(default)'') == (has(oldSelf.spec.storage) && has(oldSelf.spec.storage.className) ? oldSelf.spec.storage.className : ''(default)'')'
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
{{- end }}
