{{- /* Generated from the types in crds/src by `cargo run -p klamm-crds`. */}}
{{- if include "klamm.managesCrd" (list . "topics.klamm.dev") }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: topics.klamm.dev
spec:
  group: klamm.dev
  names:
    categories:
    - klamm
    kind: Topic
    plural: topics
    singular: topic
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.clusterRef.name
      name: Cluster
      type: string
    - jsonPath: .status.partitions
      name: Partitions
      type: integer
    - jsonPath: .status.replicationFactor
      name: Replication
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.topicName
      name: Topic
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A Kafka topic. It is created, or adopted if it exists, and then kept as specified.
        properties:
          spec:
            description: The topic that you want.
            properties:
              clusterRef:
                description: The KafkaCluster that holds the topic. It cannot be changed.
                properties:
                  name:
                    description: The name of the KafkaCluster.
                    maxLength: 40
                    minLength: 1
                    pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  namespace:
                    description: The namespace of the KafkaCluster. Defaults to that of this resource. A cluster in another namespace must list this one in its `allowedNamespaces`.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              config:
                description: Topic settings under Kafka's names, such as `retention.ms`. Numbers and booleans need no quotes. Changes made in Kafka directly are undone. The settings listed here are refused.
                maxProperties: 256
                properties:
                  follower.replication.throttled.replicas:
                    description: 'Not allowed here: it belongs to replica moves.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'follower.replication.throttled.replicas cannot be set in spec.config: it belongs to replica moves'
                      reason: FieldValueForbidden
                      rule: 'false'
                  leader.replication.throttled.replicas:
                    description: 'Not allowed here: it belongs to replica moves.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'leader.replication.throttled.replicas cannot be set in spec.config: it belongs to replica moves'
                      reason: FieldValueForbidden
                      rule: 'false'
                  min.insync.replicas:
                    description: 'Not allowed here: use spec.minInSyncReplicas.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'min.insync.replicas cannot be set in spec.config: use spec.minInSyncReplicas'
                      reason: FieldValueForbidden
                      rule: 'false'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              deletionPolicy:
                description: 'What deleting this resource does to the topic and its data: Retain (the default) or Delete.'
                enum:
                - Retain
                - Delete
                type: string
              minInSyncReplicas:
                description: The number of copies that must be in sync for a write with acks=all to succeed. Defaults to the cluster's `topicDefaults.minInSyncReplicas`.
                format: int32
                maximum: 1000.0
                minimum: 1.0
                type: integer
              partitions:
                description: The number of partitions. It can only grow, which changes the partition that a key goes to. If left out, a new topic gets the brokers' `num.partitions`, and an existing one keeps its own.
                format: int32
                minimum: 1.0
                type: integer
              replicationFactor:
                description: The number of copies of each partition. If left out, a new topic gets the cluster's `topicDefaults.replicationFactor`, and an existing one keeps its own. An edit adds or removes copies, as the cluster's `rebalance` says.
                format: int32
                maximum: 1000.0
                minimum: 1.0
                type: integer
              topicName:
                description: The name of the topic in Kafka, for names that Kubernetes does not allow. Defaults to the name of this resource. It cannot be changed.
                maxLength: 249
                minLength: 1
                pattern: ^[a-zA-Z0-9._-]+$
                type: string
            required:
            - clusterRef
            type: object
            x-kubernetes-validations:
            - fieldPath: .clusterRef.name
              message: clusterRef.name cannot be changed
              rule: self.clusterRef.name == oldSelf.clusterRef.name
            - fieldPath: .clusterRef.namespace
              message: clusterRef.namespace cannot be changed, added or removed
              rule: '(has(self.clusterRef) && has(self.clusterRef.__namespace__) ? self.clusterRef.__namespace__ : '''') == (has(oldSelf.clusterRef) && has(oldSelf.clusterRef.__namespace__) ? oldSelf.clusterRef.__namespace__ : '''')'
            - fieldPath: .topicName
              message: topicName cannot be '.', '..' or the name of an internal topic
              rule: '!has(self.topicName) || !(self.topicName in [''.'', ''..'', ''__cluster_metadata'', ''__consumer_offsets'', ''__share_group_state'', ''__transaction_state''])'
            - fieldPath: .minInSyncReplicas
              message: minInSyncReplicas cannot be above replicationFactor
              rule: '!has(self.replicationFactor) || !has(self.minInSyncReplicas) || self.minInSyncReplicas <= self.replicationFactor'
            - fieldPath: .partitions
              message: partitions cannot be lowered or removed
              rule: '(has(self.partitions) ? self.partitions : 0) >= (has(oldSelf.partitions) ? oldSelf.partitions : 0)'
          status:
            description: The topic as the operator last saw it.
            properties:
              conditions:
                description: 'Ready: the topic exists as specified, and every partition has a leader.'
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
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                type: integer
              partitions:
                description: The number of partitions that the topic has.
                format: int32
                type: integer
              replicationFactor:
                description: The number of copies of the partition that has the fewest. One that is still being made does not count.
                format: int32
                type: integer
              topicId:
                description: Kafka's id of the topic that this resource manages. Only this topic is ever deleted for it.
                type: string
              topicName:
                description: The name of the topic in Kafka.
                type: string
            type: object
        required:
        - spec
        title: Topic
        type: object
        x-kubernetes-validations:
        - message: metadata.name is longer than Kafka's 249 characters; set spec.topicName
          rule: has(self.spec.topicName) || size(self.metadata.name) <= 249
        - fieldPath: .spec.topicName
          message: topicName cannot be changed
          rule: '(has(self.spec.topicName) ? self.spec.topicName : self.metadata.name) == (has(oldSelf.spec.topicName) ? oldSelf.spec.topicName : oldSelf.metadata.name)'
    selectableFields:
    - jsonPath: .spec.topicName
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
