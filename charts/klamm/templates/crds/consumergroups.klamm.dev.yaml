{{- /* Generated from the types in crds/src by `cargo run -p klamm-crds`. */}}
{{- if include "klamm.managesCrd" (list . "consumergroups.klamm.dev") }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: consumergroups.klamm.dev
spec:
  group: klamm.dev
  names:
    categories:
    - klamm
    kind: ConsumerGroup
    plural: consumergroups
    singular: consumergroup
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
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.memberCount
      name: Members
      type: integer
    - jsonPath: .status.lag
      name: Lag
      type: integer
    - jsonPath: .status.oldestUnreadTime
      name: Behind
      type: date
    - jsonPath: .status.verdict
      name: Verdict
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.skewPercent
      name: Skew
      priority: 1
      type: integer
    - jsonPath: .status.expectedLossTime
      name: Loss
      priority: 1
      type: string
    - jsonPath: .status.groupId
      name: Group
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A Kafka consumer group. Its status shows the group's state, members and lag.
        properties:
          spec:
            description: The group to observe.
            properties:
              clusterRef:
                description: The KafkaCluster that the group reads from. It cannot be changed.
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
              groupId:
                description: The consumers' `group.id`. Defaults to the name of this resource. It cannot be changed.
                maxLength: 1024
                minLength: 1
                type: string
              topics:
                description: The Kafka topics that the group should read. They must exist, and their lag counts even before the group has started. Topics that it subscribes to or has offsets for count anyway.
                items:
                  maxLength: 249
                  minLength: 1
                  pattern: ^[a-zA-Z0-9._-]+$
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: set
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
          status:
            description: The group as the operator last saw it.
            properties:
              conditions:
                description: 'Ready: the group''s topics exist, and the figures here are known and current.'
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
              expectedLossTime:
                description: When retention may delete an unread record, if the group reads no further. It is in the past if that is happening. Left out if no such time is in sight.
                format: date-time
                type: string
              groupId:
                description: The id of the group in Kafka.
                type: string
              lag:
                description: The number of offsets between the group's commits and the ends of its topics. A partition with no commit counts in full. Left out only while it is unknown.
                format: int64
                type: integer
              lastUpdateTime:
                description: When this status last changed.
                format: date-time
                type: string
              lostRecords:
                description: The number of offsets after the group's commits that were deleted unread, if there are any.
                format: int64
                type: integer
              memberCount:
                description: The number of members.
                format: int32
                type: integer
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                type: integer
              oldestUnreadTime:
                description: When the oldest unread record was written. The time since then is the lag in seconds.
                format: date-time
                type: string
              skewPercent:
                description: The skew of the topic with the most lag.
                format: int32
                type: integer
              state:
                description: Kafka's state of the group, such as Stable, PreparingRebalance or Empty. Absent means that the group has neither members nor offsets.
                type: string
              topics:
                description: The lag for each topic, largest first, for at most 50 topics.
                items:
                  properties:
                    lag:
                      description: The group's lag on this topic.
                      format: int64
                      type: integer
                    name:
                      description: The name of the topic in Kafka.
                      type: string
                    skewPercent:
                      description: From 0 if all its partitions lag alike, to 100 if only one lags.
                      format: int32
                      type: integer
                    verdict:
                      description: The worst verdict among its partitions.
                      type: string
                  required:
                  - lag
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              verdict:
                description: 'Ok, FallingBehind, Stalled, Stopped, Rewound or Unknown: the worst of the partitions''.'
                type: string
            type: object
        required:
        - spec
        title: ConsumerGroup
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.groupId
          message: groupId cannot be changed
          rule: '(has(self.spec.groupId) ? self.spec.groupId : self.metadata.name) == (has(oldSelf.spec.groupId) ? oldSelf.spec.groupId : oldSelf.metadata.name)'
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
